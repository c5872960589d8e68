export CGO_ENABLED := 0

# Where `make bench` keeps its recordings (about 8 GB), and which jobs it runs.
BENCH_DIR ?= .cache/bench
BENCH_FLAGS ?=
FUZZTIME ?= 10m
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

.PHONY: build test test-guest demo demo-convert bench fuzz dist lint clean

build:
	go build -o bin/ ./cmd/...
	ln -sf perfconv bin/perf_to_profile

# -count=1, since the cache cannot see the commands that the tests build and run.
test:
	go test -count=1 -timeout 18m ./...

# Profiles gofmt, built here, as it reads part of Go's own source.
demo: build
	rm -rf out/run
	go build -o out/ cmd/gofmt
	@if bin/perfrecord -g -z -o out/run -- out/gofmt -l "$$(go env GOROOT)/src/net/" "$$(go env GOROOT)/src/crypto/tls/" >/dev/null; then \
		$(MAKE) --no-print-directory demo-convert RECORDING=out/run; \
	else \
		echo "demo: nothing can be recorded here, so a bundled recording is used"; \
		$(MAKE) --no-print-directory demo-convert RECORDING=testdata/threads-z-6.12.data SYMBOLS="--symfs testdata/rootfs"; \
	fi

demo-convert:
	bin/perfmerge $(RECORDING) > out/perf.data
	bin/perfconv --to arrow $(SYMBOLS) -o out/samples.arrow out/perf.data
	bin/perfconv --to pprof $(SYMBOLS) -o out/cpu.pb.gz -q out/perf.data
	go tool pprof -top -nodecount=10 out/cpu.pb.gz

# Records a KVM guest and its host in an emulated VM. test/vm/setup.sh lists what it needs.
test-guest: build
	test -e "$${PERFPIPE_VM_CACHE:-$${XDG_CACHE_HOME:-$$HOME/.cache}/perfpipe-vm}/nested.cpio" || test/vm/setup.sh
	test/vm/guest.sh bin out/guest

bench: build
	bench/record.sh $(BENCH_DIR)
	go run ./bench -bin bin -dir $(BENCH_DIR) $(BENCH_FLAGS)

fuzz:
	test/fuzz.sh $(FUZZTIME)

dist:
	go run ./internal/release -o dist -version $(VERSION)

lint:
	go vet ./...
	GOOS=darwin go vet ./...
	GOOS=windows go vet ./cmd/... ./pkg/...
	golangci-lint run
	ruff check --no-cache
	ruff format --no-cache --check $$(git ls-files '*.py')
	mypy $(if $(PERFPIPE_PYTHON),--python-executable $(PERFPIPE_PYTHON)) --cache-dir .cache/mypy --config-file spark/pyproject.toml spark/perfpipe_spark.py
	shellcheck -S warning .ci/run $$(git ls-files '*.sh' test/vm/inside)

clean:
	rm -rf bin dist out
