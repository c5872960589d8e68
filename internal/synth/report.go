package synth

import "fmt"

// A Report is a flow.Reporter that keeps what it is told.
type Report struct {
	Notes, Warnings, Damage []string
	Stats                   map[string]any
}

// Notef adds to Notes.
func (r *Report) Notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

// Warnf adds to Warnings.
func (r *Report) Warnf(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

// Damagef adds to Damage.
func (r *Report) Damagef(format string, args ...any) {
	r.Damage = append(r.Damage, fmt.Sprintf(format, args...))
}

// Stat adds to Stats.
func (r *Report) Stat(key string, value any) {
	if r.Stats == nil {
		r.Stats = map[string]any{}
	}
	r.Stats[key] = value
}
