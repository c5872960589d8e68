package reader

import (
	"io"
	"iter"

	"github.com/klauspost/compress/zstd"
)

// newZstd returns a decoder that reads no further than it must.
func newZstd(src io.Reader) (*zstd.Decoder, error) {
	return zstd.NewReader(src, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderLowmem(false))
}

// An inflater decodes a zstd stream that is pushed to it in pieces, cut
// anywhere. The decoder can only pull, so it runs as a coroutine that is
// suspended whenever it wants input that has not come, or has made output.
type inflater struct {
	input   []byte
	output  []byte // what is left of the latest block
	pending bool   // input was taken that has not yet led to output
	ended   bool   // no more input will come
	failure error

	resume func() (struct{}, bool)
	stop   func()
}

func (z *inflater) feed(payload []byte) { z.input = payload }

// Read returns errStarved when the input so far is used up, or has failed.
func (z *inflater) Read(p []byte) (int, error) {
	if len(z.output) == 0 && !z.ended {
		if z.resume == nil {
			z.resume, z.stop = iter.Pull(z.run)
		}
		z.resume()
	}
	n := copy(p, z.output)
	z.output = z.output[n:]
	switch {
	case n > 0 || len(z.output) > 0:
		return n, nil
	case z.ended:
		return 0, io.EOF
	}
	return 0, errStarved
}

func (z *inflater) run(yield func(struct{}) bool) {
	decoder, err := newZstd(readerFunc(func(p []byte) (int, error) {
		for len(z.input) == 0 {
			if z.ended || !yield(struct{}{}) {
				z.ended = true
				return 0, io.EOF
			}
		}
		n := copy(p, z.input)
		z.input, z.pending = z.input[n:], true
		return n, nil
	}))
	if err != nil {
		z.failure = err
		return
	}
	defer decoder.Close()
	// WriteTo hands over each block in the decoder's own buffer.
	_, z.failure = decoder.WriteTo(writerFunc(func(block []byte) (int, error) {
		if len(block) > 0 {
			z.output, z.pending = block, false
			if !yield(struct{}{}) {
				return 0, io.ErrClosedPipe
			}
		}
		return len(block), nil
	}))
}

// end reports whether the input ended between blocks. perf flushes its one
// frame but never finishes it, so the decoder cannot tell that from a cut.
func (z *inflater) end() bool {
	z.ended = true
	if !z.pending {
		return true
	}
	z.resume() // at the end of a frame it returns without a failure
	clean := z.failure == nil
	z.failure = nil
	return clean
}

// reset forgets the frame being decoded.
func (z *inflater) reset() {
	ended := z.ended
	z.close()
	*z = inflater{ended: ended}
}

func (z *inflater) close() {
	if z.stop != nil {
		z.stop()
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
