package table

import (
	"github.com/perfpipe/perfpipe/internal/resolve"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
)

// The fields of struct perf_branch_entry's flags.
const (
	branchMispredicted = 1 << iota
	branchPredicted
	branchInTransaction
	branchAbort

	branchCyclesShift, branchTypeShift, branchSpecShift, branchNewTypeShift = 4, 20, 24, 26
	// branchTypeExtended says that the type is in the new_type bits.
	branchTypeExtended = 15
)

var (
	branchTypes = [16]string{
		"", "cond", "uncond", "ind", "call", "ind_call", "ret", "syscall", "sysret", "cond_call", "cond_ret", "eret", "irq", "serror", "no_tx",
	}
	branchNewTypes     = [16]string{"fault_algn", "fault_data", "fault_inst", "arch_1", "arch_2", "arch_3", "arch_4", "arch_5"}
	branchSpeculations = [4]string{"", "spec_wrong_path", "non_spec_correct_path", "spec_correct_path"}
)

// A branchEnd is the columns of a branch's source or of its target.
type branchEnd struct {
	ip          *Column
	symbol, dso remap
}

func newBranchEnd(c *catalog, prefix string) branchEnd {
	return branchEnd{newColumn(prefix+"_ip", Uint64), c.names(newColumn(prefix+"_symbol", String)), c.paths(newColumn(prefix+"_dso", String))}
}

func (e *branchEnd) add(ip uint64, l *resolve.Location) {
	e.ip.addInt(int64(ip))
	e.symbol.add(l.Symbol)
	e.dso.add(l.Object)
}

func newBranches(c *catalog) extra {
	from, to := newBranchEnd(c, "from"), newBranchEnd(c, "to")
	mispredicted, inTransaction, abort := newColumn("mispredicted", Bool), newColumn("in_transaction", Bool), newColumn("abort", Bool)
	cycles, kind, speculation := newColumn("cycles", Int32), newColumn("type", String), newColumn("speculation", String)
	lists := listOf("branches", Struct,
		from.ip, to.ip, from.symbol.Column, to.symbol.Column, from.dso.Column, to.dso.Column,
		mispredicted, inTransaction, abort, cycles, kind, speculation)
	return extra{lists, perfdata.SampleBranchStack, func(_ *Column, _ *resolve.Sample, e *resolve.Extra) {
		for _, b := range e.Branches {
			from.add(b.From, &c.Locations[b.FromLocation])
			to.add(b.To, &c.Locations[b.ToLocation])
			mispredicted.addBoolIf(b.Flags&(branchMispredicted|branchPredicted) != 0, b.Flags&branchMispredicted != 0)
			inTransaction.addBoolIf(true, b.Flags&branchInTransaction != 0)
			abort.addBoolIf(true, b.Flags&branchAbort != 0)
			n := int64(uint16(b.Flags >> branchCyclesShift))
			cycles.addIntIf(n != 0, n)
			if t := b.Flags >> branchTypeShift & 15; t == branchTypeExtended {
				kind.addName(branchNewTypes[b.Flags>>branchNewTypeShift&15])
			} else {
				kind.addName(branchTypes[t])
			}
			speculation.addName(branchSpeculations[b.Flags>>branchSpecShift&3])
		}
		lists.endList()
	}}
}
