package inject

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/perfpipe/perfpipe/internal/callchain"
	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/internal/deferred"
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/internal/machine"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// flagExcludeUserChain is the attr's exclude_callchain_user.
const flagExcludeUserChain perfdata.Flags = 1 << 22

type unwinder struct {
	src     flow.Source
	env     *Env
	session *perfdata.Session
	model   *machine.Model
	chains  *callchain.Builder

	in, out perfdata.Sample
	data    []byte
	ended   bool
}

// Unwind is the [Stage] that replaces each sample's user registers and stack
// copy with a call chain, and folds deferred chains into their samples.
func Unwind(src flow.Source, env *Env) (flow.Source, error) {
	src, err := deferred.Fold(src, env.Report)
	if err != nil {
		return nil, err
	}
	u := &unwinder{src: src, env: env, session: src.Session().Clone(), chains: callchain.New(env.Store)}
	if u.model, err = env.newModel(src); err != nil {
		return nil, err
	}
	for i := range u.session.Events {
		withoutStack(&u.session.Events[i].Attr)
	}
	// perf looks up a chain's addresses as they are, but those that it unwinds itself inside their calls.
	u.chains.InsideCalls = true
	u.chains.Start(u.model, env.Dir)
	return u, nil
}

func hasStack(a *perfdata.Attr) bool {
	return a.SampleType.Has(perfdata.SampleStackUser) && a.SampleType.Has(perfdata.SampleRegsUser)
}

func withoutStack(a *perfdata.Attr) {
	if hasStack(a) {
		a.SampleType = a.SampleType&^(perfdata.SampleRegsUser|perfdata.SampleStackUser) | perfdata.SampleCallchain
		a.SampleRegsUser, a.SampleStackUser, a.Flags = 0, 0, a.Flags&^flagExcludeUserChain
	}
}

func (u *unwinder) Session() *perfdata.Session { return u.session }

func (u *unwinder) Next() ([]perfdata.Timed, error) {
	records, err := u.src.Next()
	if errors.Is(err, io.EOF) && !u.ended {
		u.ended = true
		u.summarize()
	}
	u.data = u.data[:0]
	for i := 0; i < len(records) && err == nil; i++ {
		t := &records[i]
		if t.Record.Type() == perfdata.TypeSample {
			err = u.rewrite(t)
		} else if err = u.model.Apply(*t); err == nil && t.Record.Type() == perfdata.TypeAttr {
			err = container.EditAttr(t.Record, withoutStack)
		}
	}
	return records, err
}

func (u *unwinder) rewrite(t *perfdata.Timed) (err error) {
	event := u.model.Decoder.Sample(t.Record, &u.in)
	if event < 0 || !hasStack(&u.model.Events[event].Attr) {
		return nil
	}
	attr, mode := u.model.Events[event].Attr, t.Record.Mode()
	if u.in.Fields != attr.SampleType || !u.chains.Supports(&attr) {
		return fmt.Errorf("--unwind: %s has registers in a form that cannot be unwound (only x86-64 and arm64 can); leave the flag out to keep its stacks",
			u.model.EventName(event))
	}
	u.out = u.in
	u.out.Callchain = u.chains.Chain(&attr, &u.in, mode, u.model.Place(mode, &u.in))
	if len(u.out.Callchain) == 0 && mode == perfdata.ModeUser && u.in.Fields.Has(perfdata.SampleIP) {
		u.out.Callchain = perfdata.NewWords(perfdata.ContextUser, u.in.IP) // perf prints nothing for an empty chain
	}
	withoutStack(&attr)
	start := len(u.data)
	if u.data, err = attr.AppendSample(u.data, t.Record.Misc(), &u.out); err != nil {
		return fmt.Errorf("--unwind: at time %d: %w", t.Time, err)
	}
	t.Record = slices.Clip(u.data[start:])
	return nil
}

func (u *unwinder) summarize() {
	const maxListed = 3
	u.chains.Summarize(u.env.Report)
	if missing := u.chains.Missing(); len(missing) > 0 {
		if len(missing) > maxListed {
			missing = append(missing[:maxListed], fmt.Sprintf("%d more", len(missing)-maxListed))
		}
		u.env.Report.Warnf("--unwind did not find %s, so frames may be missing for good; keep the input, and pass the recorded files with --symfs",
			strings.Join(missing, ", "))
	}
	if !slices.ContainsFunc(u.model.Events, func(e perfdata.Event) bool { return hasStack(&e.Attr) }) {
		u.env.Report.Notef("--unwind found no stack copies; --call-graph dwarf records them")
	}
}
