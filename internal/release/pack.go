package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
)

// pack returns dir's contents as an archive, and that archive's extension.
func pack(dir string, asZip bool) (archive []byte, extension string, err error) {
	var b bytes.Buffer
	if asZip {
		w := zip.NewWriter(&b)
		err = errors.Join(w.AddFS(os.DirFS(dir)), w.Close())
		return b.Bytes(), ".zip", err
	}
	z := gzip.NewWriter(&b)
	w := tar.NewWriter(z)
	err = errors.Join(w.AddFS(os.DirFS(dir)), w.Close(), z.Close())
	return b.Bytes(), ".tar.gz", err
}
