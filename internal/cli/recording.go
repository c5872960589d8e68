package cli

import (
	"github.com/perfpipe/perfpipe/internal/flow"
	"github.com/perfpipe/perfpipe/pkg/perfdata"
	"github.com/perfpipe/perfpipe/pkg/writer"
)

// WriteRecording writes src as perf.data: in file mode if out is Seekable,
// else in pipe mode, and compressed with -z.
func (j *Job) WriteRecording(out *Output, src flow.Source) (err error) {
	options := writer.Options{Compress: j.Bool("compress")}
	var w *writer.Writer
	if out.Seekable {
		w = writer.NewFile(out, src.Session(), options)
	} else if w, err = writer.NewPipe(out, src.Session(), options); err != nil {
		return err
	}
	defer w.Abort()
	if err := flow.Each(src, func(records []perfdata.Timed) error { return w.Write(records...) }); err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	j.tellOmissions(w.Omitted(), out.Seekable)
	return nil
}

func (j *Job) tellOmissions(omitted []writer.Omission, isFile bool) {
	var routine []string
	for _, o := range omitted {
		switch {
		case o.Routine:
			routine = append(routine, o.What)
		case isFile:
			j.Warnf("a compressed file cannot carry %s; leave out -z to keep it", o.What)
		default:
			j.Warnf("the pipe format cannot carry %s; write to a file to keep it", o.What)
		}
	}
	if len(routine) > 0 {
		j.Notef("as in perf, the pipe format leaves out the header sections %v", routine)
	}
}
