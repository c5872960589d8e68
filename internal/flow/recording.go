package flow

// A Recording is an input that has yet to be opened.
type Recording struct {
	Name string
	// Once is set for one that can be opened only once, such as a pipe.
	Once bool
	// Open starts from the beginning. A preview is left out of the summary.
	Open func(preview bool) (*Reading, error)
}

// A Reading is an open Recording.
type Reading struct {
	Source
	// Dir is the recording's directory, or "".
	Dir   string
	Close func()
}
