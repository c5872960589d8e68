//go:build linux

package main

import (
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/perfpipe/perfpipe/recorder"
)

func parse(flag, text string) (c recorder.Config, ok bool) {
	for _, v := range values {
		if v.flag == flag {
			ok = v.set(&c, text)
		}
	}
	return c, ok
}

func TestValues(t *testing.T) {
	for given, want := range map[[2]string]recorder.Config{
		{"freq", "max"}:             {Frequency: recorder.MaxFrequency},
		{"pid", "12,7"}:             {PIDs: []int{12, 7}},
		{"mmap-pages", "8"}:         {RingSize: 8 * os.Getpagesize()},
		{"mmap-pages", "16m"}:       {RingSize: 16 << 20},
		{"duration", "1.5"}:         {Duration: 1500 * time.Millisecond},
		{"switch-output", "10m"}:    {RotateEvery: 10 * time.Minute},
		{"switch-output", "10M"}:    {RotateSize: 10 << 20},
		{"switch-output", "2d"}:     {RotateEvery: 48 * time.Hour},
		{"switch-output", "signal"}: {Rotating: true},
	} {
		if got, ok := parse(given[0], given[1]); !ok || !reflect.DeepEqual(got, want) {
			t.Errorf("%v gives %+v", given, got)
		}
	}
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"1,2", "9223372036854775807G", "-1s", "99999999d", "512K"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, v := range values {
			c, ok := parse(v.flag, text)
			if ok && (c.RingSize < 0 || c.Duration < 0 || c.RotateSize < 0 || c.RotateEvery < 0 || c.RotateSize > 0 && c.RotateEvery > 0) {
				t.Errorf("--%s %q gives %+v", v.flag, text, c)
			}
		}
	})
}
