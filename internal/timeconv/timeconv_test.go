package timeconv

import (
	"math"
	"testing"

	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

func TestConv(t *testing.T) {
	decode := func(words ...uint64) Conv {
		return Decode(perfdata.NewRecord(perfdata.TypeTimeConv, 0, perfdata.NewWords(words...)))
	}
	conv := Conv{Shift: 31, Mult: 878167266, Zero: math.MaxUint64 - 999, Cycles: 5, Mask: 6, Valid: true}
	if got := decode(conv.Shift, conv.Mult, conv.Zero, conv.Cycles, conv.Mask, 1); got != conv {
		t.Errorf("decoded as %+v", got)
	}
	const cycles = 1<<60 + 12345 // beyond what floating point holds
	if back := conv.ToCycles(conv.ToTime(cycles)); cycles-back > 3 {
		t.Errorf("%d cycles came back as %d", uint64(cycles), back)
	}
	if old := decode(1, 4, 10); old.ToTime(3) != 16 {
		t.Errorf("the old form is %+v", old)
	}
}
