package perfdata

import (
	"errors"
	"math"

	"github.com/perfpipe/perfpipe/internal/codec"
)

// Mode is the CPU mode in the low bits of a record's misc field.
type Mode uint8

// CPU modes.
const (
	ModeUnknown Mode = iota
	ModeKernel
	ModeUser
	ModeHypervisor
	ModeGuestKernel
	ModeGuestUser
)

// Guest reports whether m is one of the two guest modes.
func (m Mode) Guest() bool { return m == ModeGuestKernel || m == ModeGuestUser }

// The meaning of these misc bits depends on the record's type.
const (
	misc13 = 1 << 13
	misc14 = 1 << 14
	misc15 = 1 << 15
)

const (
	// HeaderSize is the size of struct perf_event_header.
	HeaderSize = 8
	// MaxRecordSize is the largest aligned size that a header can state.
	MaxRecordSize = math.MaxUint16 &^ 7
)

// A Record is one whole record, at least HeaderSize bytes: header, body,
// trailer, and for TRACING_DATA and AUXTRACE the payload that follows them.
// Whoever hands one out says how long its bytes live; slices.Clone keeps it.
type Record []byte

// NewRecord builds a record around body, padded to a multiple of 8 bytes.
// The result must not exceed MaxRecordSize.
func NewRecord(t Type, misc uint16, body []byte) Record {
	r := make(Record, codec.Align(HeaderSize+len(body), 8))
	le.PutUint32(r, uint32(t))
	le.PutUint16(r[4:], misc)
	copy(r[HeaderSize:], body)
	return r.sized()
}

// sized makes the header state r's length.
func (r Record) sized() Record {
	codec.SetSize(r)
	return r
}

// Type returns the header's type.
func (r Record) Type() Type { return Type(le.Uint32(r)) }

// Misc returns the header's misc field.
func (r Record) Misc() uint16 { return le.Uint16(r[4:]) }

// Mode returns the header's CPU mode.
func (r Record) Mode() Mode { return Mode(r[4] & 7) }

// Size returns the header's size, which leaves out any payload.
func (r Record) Size() int { return int(le.Uint16(r[6:])) }

func (r Record) body() codec.Cursor { return codec.Cursor{Rest: r[HeaderSize:]} }

// ErrMalformed is wrapped by every error about bytes that break the format.
var ErrMalformed = errors.New("malformed")
