package inject

import (
	"crypto/sha256"
	"encoding/hex"
	"io"

	"github.com/perfpipe/perfpipe/internal/symbol"
	"github.com/perfpipe/perfpipe/pkg/buildid"
)

// keeps reports whether there is anywhere to keep files.
func (e *Env) keeps() bool { return e.Cache != nil || e.Archive != nil }

// keep copies files to the cache and the archive. The recording is whole
// without the cache, so only a failure of the archive is an error.
func (e *Env) keep(parts ...symbol.Part) error {
	for _, p := range parts {
		if e.Archive != nil {
			if err := copyPart(p, e.Archive.Add); err != nil {
				return err
			}
		}
		if e.Cache == nil || p.Cached {
			continue
		}
		if err := copyPart(p, e.Cache.Add); err != nil {
			if e.cacheFailures++; e.cacheFailures == 1 {
				e.Report.Warnf("%v; name another cache with --buildid-dir, or none with -N", err)
			}
		}
	}
	return nil
}

func copyPart(p symbol.Part, add func(id, name string, kind buildid.Kind, content io.Reader) error) error {
	content, err := p.Open()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }() // it was only read
	return add(p.ID, p.Name, p.Kind, content)
}

// madeUpID derives a build-id, of the usual length, from content.
func madeUpID(content io.Reader) (string, error) {
	sum := sha256.New()
	_, err := io.Copy(sum, content)
	return hex.EncodeToString(sum.Sum(nil)[:20]), err
}

// nameKallsyms gives an id to the symbols of a kernel whose own is not known,
// since a cache has no other way to find them.
func (e *Env) nameKallsyms(p *symbol.Part) error {
	return copyPart(*p, func(_, _ string, _ buildid.Kind, content io.Reader) (err error) {
		if p.ID, err = madeUpID(content); err == nil {
			e.Report.Notef("the recording has no build-id for a kernel, so its symbols are kept under one made from them, %s", p.ID)
		}
		return err
	})
}
