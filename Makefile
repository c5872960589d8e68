export CGO_ENABLED := 0

# Where `make bench` keeps its recordings (about 2 GB), and which jobs it runs.
BENCH_DIR ?= .cache/bench
BENCH_FLAGS ?=

.PHONY: build test demo bench lint clean

build:
	go build -o bin/ ./cmd/...
	ln -sf perfconv bin/perf_to_profile

# -count=1, since the cache cannot see the commands that the tests build and run.
test:
	go test -count=1 -timeout 18m ./...

demo: build
	mkdir -p out
	bin/perfmerge testdata/threads-z-6.12.data > out/perf.data
	bin/perfconv --to arrow --symfs testdata/rootfs -o out/samples.arrow out/perf.data
	bin/perfconv --to pprof --symfs testdata/rootfs -o out/cpu.pb.gz -q out/perf.data
	go tool pprof -top -nodecount=10 out/cpu.pb.gz

bench: build
	bench/record.sh $(BENCH_DIR)
	go run ./bench -bin bin -dir $(BENCH_DIR) $(BENCH_FLAGS)

lint:
	go vet ./...
	GOOS=darwin go vet ./...
	GOOS=windows go vet ./cmd/... ./pkg/...
	golangci-lint run
	shellcheck -S warning .ci/run $$(git ls-files '*.sh')

clean:
	rm -rf bin dist out
