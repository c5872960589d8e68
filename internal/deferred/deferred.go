// Package deferred turns deferred call chains into ordinary ones.
//
// From Linux 6.19 a sample taken in the kernel may end its chain with a cookie.
// The user frames follow in a CALLCHAIN_DEFERRED record, once the task returns
// to user space. [Fold] joins the two, drops those records and clears the attr
// bits that announce them.
//
// Order is kept, so all that follows a waiting sample waits with it. The wait
// is capped, in bytes and in recorded time; a sample whose frames do not come
// keeps its kernel frames, and is counted.
package deferred

import (
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"slices"

	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

const (
	attrBits = perfdata.FlagDeferCallchain | perfdata.FlagDeferOutput

	// A sample waits for this many bytes of records, and this many ns.
	maxWaitBytes = 32 << 20
	maxWaitTime  = 30e9
)

var le = binary.LittleEndian

// A block is a copy of one batch of the source.
type block struct {
	perfdata.Batch
	waiting int
}

// A waiter is a sample that lacks its user frames.
type waiter struct {
	block        *block // nil once it is settled
	index        int
	lengthAt     int // offset in the record of the chain's length
	cookie       uint64
	position, at uint64 // bytes before it, and its time
}

type threadKey struct {
	tid   int32
	guest bool
}

type thread struct {
	waiting []uint64 // numbers of waiters
	// The last chain. A sample can still be taken between it and user space.
	cookie uint64
	chain  perfdata.Words
}

type folder struct {
	src     flow.Source
	report  flow.Reporter
	session *perfdata.Session
	header  *flow.Header
	active  bool // some attr defers
	ended   bool

	held, spare []*block
	lent        *block
	waiters     []waiter
	firstWaiter uint64 // the number of waiters[0]
	threads     map[threadKey]*thread
	position    uint64
	sample      perfdata.Sample

	joined, unjoined uint64
}

// Fold returns src with ordinary call chains. The records of a recording that
// defers none pass without a copy.
func Fold(src flow.Source, report flow.Reporter) (flow.Source, error) {
	header, err := flow.NewHeader(src.Session())
	if err != nil {
		return nil, err
	}
	f := &folder{src: src, report: report, session: src.Session().Clone(), header: header, threads: map[threadKey]*thread{}}
	for i := range f.session.Events {
		f.clearBits(&f.session.Events[i].Attr)
	}
	return f, nil
}

func (f *folder) clearBits(a *perfdata.Attr) {
	f.active = f.active || a.Flags.Has(attrBits)
	a.Flags &^= attrBits
}

func (f *folder) Session() *perfdata.Session { return f.session }

func (f *folder) Next() ([]perfdata.Timed, error) {
	for {
		if f.lent != nil {
			f.spare, f.lent = append(f.spare, f.lent), nil
		}
		if len(f.held) > 0 && f.held[0].waiting == 0 {
			if f.lent, f.held = f.held[0], f.held[1:]; len(f.lent.Records) > 0 {
				return f.lent.Records, nil
			}
			continue
		}
		if f.ended {
			return nil, io.EOF
		}
		records, err := f.src.Next()
		if errors.Is(err, io.EOF) {
			f.finish()
			continue
		}
		if err == nil {
			err = f.followAttrs(records)
		}
		if err != nil || !f.active {
			return records, err
		}
		f.hold(records)
	}
}

// followAttrs takes in the events that a pipe adds, and clears their bits in place.
func (f *folder) followAttrs(records []perfdata.Timed) error {
	for i := range records {
		if t := &records[i]; t.Time == 0 && t.Record.Type() == perfdata.TypeAttr {
			if err := f.header.Follow(t.Record); err != nil {
				return err
			}
			if err := container.EditAttr(t.Record, f.clearBits); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *folder) hold(records []perfdata.Timed) {
	b := &block{}
	if n := len(f.spare); n > 0 {
		b, f.spare = f.spare[n-1], f.spare[:n-1]
		b.Records, b.Data = b.Records[:0], b.Data[:0]
	}
	size := 0
	for _, t := range records {
		size += len(t.Record)
	}
	b.Data, f.held = slices.Grow(b.Data, size), append(f.held, b)
	for _, t := range records {
		r := t.Record
		f.position += uint64(len(r))
		f.expire(t.Time)
		if r.Type() == perfdata.TypeCallchainDeferred {
			f.deliver(r)
			continue
		}
		start := len(b.Data)
		b.Data = append(b.Data, r...)
		b.Records = append(b.Records, perfdata.Timed{Time: t.Time, Record: slices.Clip(b.Data[start:])})
		switch r.Type() {
		case perfdata.TypeSample:
			f.await(b, t)
		case perfdata.TypeExit:
			f.exit(threadKey{r.Task().TID, r.Mode().Guest()})
		}
	}
}

func (f *folder) thread(key threadKey) *thread {
	t := f.threads[key]
	if t == nil {
		t = &thread{}
		f.threads[key] = t
	}
	return t
}

// await makes b's last record wait if it is a sample that ends in a cookie.
func (f *folder) await(b *block, t perfdata.Timed) {
	s := &f.sample
	if f.header.Decoder.Sample(t.Record, s) < 0 {
		return
	}
	n := s.Callchain.Len()
	if n < 2 || s.Callchain.At(n-2) != perfdata.ContextUserDeferred {
		return
	}
	const before = perfdata.SampleIdentifier | perfdata.SampleIP | perfdata.SampleTID | perfdata.SampleTime |
		perfdata.SampleAddr | perfdata.SampleID | perfdata.SampleStreamID | perfdata.SampleCPU | perfdata.SamplePeriod
	w := waiter{
		block: b, index: len(b.Records) - 1, cookie: s.Callchain.At(n - 1), position: f.position, at: t.Time,
		lengthAt: perfdata.HeaderSize + 8*bits.OnesCount64(uint64(s.Fields&before)) + len(s.Read),
	}
	b.waiting++
	owner := f.thread(threadKey{s.TID, t.Record.Mode().Guest()})
	if len(owner.chain) > 0 && owner.cookie == w.cookie {
		f.settle(&w, owner.chain)
		return
	}
	for len(owner.waiting) > 0 && owner.waiting[0] < f.firstWaiter {
		owner.waiting = owner.waiting[1:]
	}
	owner.waiting = append(owner.waiting, f.firstWaiter+uint64(len(f.waiters)))
	f.waiters = append(f.waiters, w)
}

// deliver settles all of a thread's samples: it has returned to user space,
// so those with another cookie have lost their record.
func (f *folder) deliver(r perfdata.Record) {
	trailer, _ := f.header.Decoder.Trailer(r)
	cookie, chain := r.DeferredCallchain()
	if chain.Len() > 0 && chain.At(0) == perfdata.ContextUser {
		chain = chain[8:]
	}
	owner := f.thread(threadKey{trailer.TID, r.Mode().Guest()})
	owner.cookie, owner.chain = cookie, append(owner.chain[:0], chain...)
	f.release(owner)
}

func (f *folder) exit(key threadKey) {
	if owner := f.threads[key]; owner != nil {
		f.release(owner)
		delete(f.threads, key)
	}
}

func (f *folder) release(owner *thread) {
	for _, number := range owner.waiting {
		if number < f.firstWaiter {
			continue
		}
		if w := &f.waiters[number-f.firstWaiter]; w.cookie == owner.cookie {
			f.settle(w, owner.chain)
		} else {
			f.settle(w, nil)
		}
	}
	owner.waiting = owner.waiting[:0]
}

// expire gives up on the samples that have waited too long. It goes by records
// and not by batches, whose bounds may depend on timing.
func (f *folder) expire(now uint64) {
	for len(f.waiters) > 0 {
		w := &f.waiters[0]
		if w.block != nil && f.position-w.position <= maxWaitBytes && (now < w.at || now-w.at <= maxWaitTime) {
			return
		}
		f.settle(w, nil)
		f.waiters, f.firstWaiter = f.waiters[1:], f.firstWaiter+1
	}
}

// settle puts the user frames, if any, in the place of the marker and the cookie.
// It splices bytes, so that fields which this version cannot decode survive.
func (f *folder) settle(w *waiter, user perfdata.Words) {
	b := w.block
	if b == nil {
		return
	}
	old, start := b.Records[w.index].Record, len(b.Data)
	kept := int(le.Uint64(old[w.lengthAt:])) - 2
	cut := w.lengthAt + 8 + 8*kept
	b.Data = append(b.Data, old[:cut]...)
	if len(user) > 0 {
		user = user[:min(len(user), max(perfdata.MaxRecordSize-len(old)+8, 0)&^7)]
		b.Data = append(le.AppendUint64(b.Data, perfdata.ContextUser), user...)
		kept += 1 + user.Len()
		f.joined++
	} else {
		f.unjoined++
	}
	b.Data = append(b.Data, old[cut+16:]...)
	r := slices.Clip(b.Data[start:])
	le.PutUint16(r[6:], uint16(len(r)))
	le.PutUint64(r[w.lengthAt:], uint64(kept))
	b.Records[w.index].Record, w.block = r, nil
	b.waiting--
}

func (f *folder) finish() {
	for i := range f.waiters {
		f.settle(&f.waiters[i], nil)
	}
	f.ended, f.waiters = true, nil
	if !f.active {
		return
	}
	f.report.Stat("deferred_chains", map[string]uint64{"joined": f.joined, "missing": f.unjoined})
	if f.unjoined > 0 {
		f.report.Warnf("%d samples have only their kernel frames: their deferred user frames were lost, or came too late; "+
			"record without \"defer\" to get them at once", f.unjoined)
	}
}
