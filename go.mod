module github.com/perfpipe/perfpipe

go 1.26.0

require (
	github.com/ianlancetaylor/demangle v0.0.0-20260724033716-83e58baca724
	github.com/klauspost/compress v1.21.0
	golang.org/x/sys v0.51.0
)
