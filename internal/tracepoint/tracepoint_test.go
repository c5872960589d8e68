package tracepoint

import (
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/perfpipe/perfpipe/internal/tracedata"
)

func show(f *Field, raw []byte) string {
	data, ok := f.Bytes(raw)
	switch {
	case !ok:
		return "none"
	case f.Shape == Text:
		return fmt.Sprintf("%q", data)
	}
	values := []any{}
	for i := range f.Len(data) {
		if f.Wide {
			values = append(values, fmt.Sprintf("%#x", uint64(f.At(data, i))))
		} else {
			values = append(values, f.At(data, i))
		}
	}
	if f.Shape == Number {
		return fmt.Sprint(values[0])
	}
	return fmt.Sprint(values)
}

var (
	sampleRaw = []byte("\xfe\xff\xff\xff\x01\x00\x00\x00" + "\x10\x00\x04\x00" + "\x00\x00\x04\x00" + "ab\x00c")
	fields    = []struct{ declaration, layout, want string }{
		{"int v", "offset:0;\tsize:4;\tsigned:1;", "-2"},
		{"unsigned int v", "offset:0;\tsize:4;\tsigned:0;", "4294967294"},
		{"short v", "offset:0;\tsize:2;\tsigned:1;", "-2"},
		{"char v", "offset:0;\tsize:1;\tsigned:1;", "-2"},
		{"int v", "offset:4;\tsize:4;", "1"},
		{"u64 v", "offset:0;\tsize:8;\tsigned:0;", "0x1fffffffe"},
		{"unsigned long v", "offset:0;\tsize:4;\tsigned:0;", "0xfffffffe"},
		{"const char *v", "offset:0;\tsize:8;\tsigned:0;", "0x1fffffffe"},
		{"const char *const * v", "offset:0;\tsize:8;\tsigned:0;", "0x1fffffffe"},
		{"char v[4]", "offset:16;\tsize:4;\tsigned:0;", `"ab"`},
		{"char v[TASK_COMM_LEN]", "offset:16;\tsize:2;\tsigned:1;", `"ab"`},
		{"char v[]", "offset:16;\tsize:0;\tsigned:0;", `"ab"`},
		{"char v", "offset:16;\tsize:0;\tsigned:0;", `"ab"`},
		{"__data_loc char[] v", "offset:8;\tsize:4;\tsigned:0;", `"ab"`},
		{"__rel_loc char[] v", "offset:12;\tsize:4;\tsigned:0;", `"ab"`},
		{"__data_loc u16[] v", "offset:8;\tsize:4;\tsigned:0;", "[25185 25344]"},
		{"__data_loc cpumask_t v", "offset:8;\tsize:4;\tsigned:0;", "[97 98 0 99]"},
		{"__data_loc char[] v", "offset:0;\tsize:4;\tsigned:0;", "none"},
		{"int v[2]", "offset:0;\tsize:8;\tsigned:1;", "[-2 1]"},
		{"unsigned long v[1]", "offset:0;\tsize:8;\tsigned:0;", "[0x1fffffffe]"},
		{"__u8 v[sizeof(struct in_addr)]", "offset:0;\tsize:4;\tsigned:0;", "[254 255 255 255]"},
		{"struct odd v", "offset:0;\tsize:3;\tsigned:1;", "[254 255 255]"},
		{"int v", "offset:18;\tsize:4;\tsigned:1;", "none"},
	}
)

func TestFields(t *testing.T) {
	for _, c := range fields {
		format := Parse(tracedata.Format{Text: "format:\n\tfield:" + c.declaration + ";\t" + c.layout + "\n", LongSize: 8})
		if len(format.Fields) != 1 || format.Fields[0].Name != "v" {
			t.Errorf("%s: got %+v", c.declaration, format)
		} else if got := show(&format.Fields[0], sampleRaw); got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.declaration, c.layout, got, c.want)
		}
	}
}

func TestBigEndian(t *testing.T) {
	format := Parse(tracedata.Format{BigEndian: true, Text: "field:int a; offset:0; size:4; signed:1;\nfield:__data_loc char[] b; offset:4; size:4; signed:0;"})
	raw := append(binary.BigEndian.AppendUint32([]byte{0xff, 0xff, 0xfe, 0}, 3<<16|8), "hi\x00"...)
	if got := show(&format.Fields[0], raw) + show(&format.Fields[1], raw); got != `-512"hi"` {
		t.Errorf("got %s", got)
	}
}

func TestFieldsThatAreNotUnderstoodAreCounted(t *testing.T) {
	format := Parse(tracedata.Format{Text: "field:int a; offset:-1; size:4;\nfield:; offset:0; size:4;\n" +
		"field:__data_loc char[] c; offset:0; size:2;\nfield:int d; offset:0; size:4;\nprint fmt: \"\nfield: x\""})
	if format.Skipped != 3 || len(format.Fields) != 1 {
		t.Errorf("got %+v", format)
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range fields {
		f.Add("\tfield:"+c.declaration+";\t"+c.layout+"\n", sampleRaw, false, uint8(8))
	}
	f.Fuzz(func(t *testing.T, text string, raw []byte, big bool, longSize uint8) {
		for _, field := range Parse(tracedata.Format{Text: text, BigEndian: big, LongSize: int(longSize)}).Fields {
			if data, ok := field.Bytes(raw); field.Name == "" || len(data) > len(raw) || ok && field.Shape == Number && field.Len(data) != 1 {
				t.Fatalf("%+v has the bytes %x", field, data)
			}
			show(&field, raw)
		}
	})
}
