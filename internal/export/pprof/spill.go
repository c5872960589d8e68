package pprof

import "github.com/perfpipe/perfpipe/internal/scratch"

// A spill keeps pages in a temporary file. Its first error sticks.
type spill struct {
	file  *scratch.File
	sizes []int
	err   error
}

func (s *spill) store(pages [][]byte) {
	if s.file == nil && s.err == nil {
		s.file, s.err = scratch.Create()
	}
	for _, page := range pages {
		if s.err != nil {
			return
		}
		if _, err := s.file.Write(page); err != nil {
			s.err = scratch.Explain(err)
		}
		s.sizes = append(s.sizes, len(page))
	}
}

// pages iterates over what was stored. Each page replaces the one before.
func (s *spill) pages(yield func([]byte) bool) {
	var page []byte
	var offset int64
	for _, size := range s.sizes {
		if s.err != nil {
			return
		}
		page = append(page[:0], make([]byte, size)...)
		if _, err := s.file.ReadAt(page, offset); err != nil {
			s.err = scratch.Explain(err)
		} else if !yield(page) {
			return
		}
		offset += int64(size)
	}
}

func (s *spill) close() {
	if s.file != nil {
		_ = s.file.Close() // it has been read back
	}
}
