package guest

import (
	"errors"
	"fmt"
	"math/big"
	"os"
	"strconv"
	"strings"
)

// A Spec is the value of one --guest flag.
type Spec struct {
	Path string
	// PID is the hypervisor's, or 0 for the only one that the host shows.
	PID int32
	// Guest time is host time * Scale + Offset, in cycles or ns. Without
	// HasOffset the wall clocks relate the two.
	HasOffset bool
	Offset    uint64 // modulo 2^64
	Scale     Ratio
}

// A Ratio is a positive fraction.
type Ratio struct{ Num, Den uint64 }

// ParseSpec parses PATH[,PID[,OFFSET[,SCALE]]]. PATH may hold commas: it is
// the longest start of the text that names a file, or else the shortest that can be one.
func ParseSpec(text string) (Spec, error) {
	const mostNumbers = 3
	fields := strings.Split(text, ",")
	n := len(fields)
	for ; n > max(1, len(fields)-mostNumbers); n-- {
		if _, err := os.Stat(strings.Join(fields[:n], ",")); err == nil {
			break
		}
	}
	s := Spec{Path: strings.Join(fields[:n], ","), Scale: Ratio{1, 1}}
	if s.Path == "" {
		return s, errors.New("the path is missing")
	}
	for i, parse := range []func(string) error{s.parsePID, s.parseOffset, s.parseScale}[:len(fields)-n] {
		if err := parse(strings.TrimSpace(fields[n+i])); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (s *Spec) parsePID(text string) error {
	if text == "" {
		return nil
	}
	pid, err := strconv.ParseInt(text, 10, 32)
	if s.PID = int32(pid); err != nil || pid <= 0 {
		return fmt.Errorf("%q is not a process id; the form is PATH[,PID[,OFFSET[,SCALE]]]", text)
	}
	return nil
}

// parseOffset takes a negative offset with a sign, or as KVM's tracepoints print it, modulo 2^64.
func (s *Spec) parseOffset(text string) error {
	signed, err := strconv.ParseInt(text, 0, 64)
	if s.HasOffset, s.Offset = true, uint64(signed); err != nil {
		if s.Offset, err = strconv.ParseUint(text, 0, 64); err != nil {
			return fmt.Errorf("the offset %q is not a whole number of 64 bits", text)
		}
	}
	return nil
}

func (s *Spec) parseScale(text string) error {
	r, ok := new(big.Rat).SetString(text)
	if !ok || r.Sign() <= 0 || !r.Num().IsUint64() || !r.Denom().IsUint64() {
		return fmt.Errorf("the scale %q is not a positive number of at most 19 digits, such as 1.25 or 5/4", text)
	}
	s.Scale = Ratio{r.Num().Uint64(), r.Denom().Uint64()}
	return nil
}
