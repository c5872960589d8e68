module github.com/perfpipe/perfpipe

go 1.26
