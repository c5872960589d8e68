package container_test

import (
	"encoding/binary"
	"testing"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

func TestFeatureBitmapOfA32BitBigEndianWriter(t *testing.T) {
	b, _ := binary.Append(make([]byte, 72), binary.BigEndian, [8]uint32{1<<perfdata.FeatureHostname | 1<<perfdata.FeaturePMUCaps, 1 << 1})
	h, err := container.ParseFileHeader(b, binary.BigEndian)
	if err != nil || !h.Has(perfdata.FeatureHostname) || !h.Has(perfdata.FeaturePMUCaps) || !h.Has(33) || h.Has(1) {
		t.Errorf("%x, %v", h.Features, err)
	}
}
