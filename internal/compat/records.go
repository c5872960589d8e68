package compat

import (
	"github.com/perfpipe/perfpipe/internal/codec"
	"github.com/perfpipe/perfpipe/internal/container"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// A recordJudge knows which records perf 6.1 aborts on. It has to be shown all but the samples, in order.
type recordJudge struct {
	pmus      map[uint32]bool // of the events
	decodable bool            // perf has been told how to decode the AUX trace
}

func newRecordJudge(s *perfdata.Session) recordJudge {
	j := recordJudge{pmus: map[uint32]bool{}}
	for _, e := range s.Events {
		j.pmus[e.Attr.Type] = true
	}
	return j
}

// refused is true of newer attrs and features too, although older ones can stand for those.
func (j *recordJudge) refused(r perfdata.Record) bool {
	switch t, body := r.Type(), r[perfdata.HeaderSize:]; t {
	case perfdata.TypeAttr:
		attr, _, _ := perfdata.ParseAttr(body) // the reader has checked it
		j.pmus[attr.Type] = true
		return older(attr) != attr
	case perfdata.TypeFeature:
		f, section := container.FeatureOf(r)
		return f == perfdata.FeatureBPFProgInfo && hasNewerPrograms(section)
	case perfdata.TypeCPUMap:
		return le.Uint16(body) > codec.CPURange
	case perfdata.TypeAuxtraceInfo:
		ok := j.describesTrace(perfdata.Words(body))
		j.decodable = j.decodable || ok
		return !ok
	case perfdata.TypeAuxtrace:
		return !j.decodable
	default:
		return t >= perfdata.TypeCallchainDeferred && (t.FromKernel() || t > perfdata.TypeFinishedInit)
	}
}

// The kinds of AUX trace that perf 6.1 knows.
const (
	intelPT = iota + 1
	intelBTS
	coreSight
	armSPE
	s390Sampling
	hisiPTT
)

// describesTrace reports whether the body of an AUXTRACE_INFO record has a known
// kind and version, and names the PMU of one of the events.
func (j *recordJudge) describesTrace(body perfdata.Words) bool {
	const lastCoreSightVersion = 1
	isTracer := func(word, shift int) bool {
		if word >= body.Len() {
			return false
		}
		pmu := uint32(body.At(word) >> shift)
		return pmu > perfdata.PMUBreakpoint && j.pmus[pmu]
	}
	switch uint32(body.At(0)) {
	case intelPT, intelBTS, armSPE, hisiPTT:
		return isTracer(1, 0)
	case coreSight:
		return isTracer(2, 32) && body.At(1) <= lastCoreSightVersion
	case s390Sampling: // it names no PMU
		for pmu := range j.pmus {
			if pmu == perfdata.PMURaw || pmu > perfdata.PMUBreakpoint {
				return true
			}
		}
	}
	return false
}
