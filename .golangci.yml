version: "2"

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      exclude-functions:
        - (*os.File).Close # a file that was written is closed with a check
        - os.RemoveAll
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: error-strings
        - name: indent-error-flow
        - name: receiver-naming
        - name: unreachable-code
        - name: unused-parameter
        - name: var-naming
    depguard:
      rules:
        leaves:
          files: ["**/internal/codec/**", "**/internal/cpulist/**", "**/internal/hugepage/**", "**/internal/safefile/**", "**/internal/scratch/**", "**/internal/vdso/**", "!$test"]
          list-mode: lax
          deny: &upstream
            - pkg: github.com/perfpipe/perfpipe/
              desc: imports run against the flow of data; see docs/architecture.md
        perfdata:
          files: ["**/pkg/perfdata/**", "**/internal/tracedata/**", "!$test"]
          list-mode: lax
          deny: *upstream
          allow:
            - github.com/perfpipe/perfpipe/internal/codec
            - github.com/perfpipe/perfpipe/internal/tracedata
        encoding:
          files: ["**/internal/container/**", "**/internal/framing/**", "**/internal/info/**", "**/internal/timeconv/**", "**/internal/tracepoint/**", "**/internal/zframe/**", "!$test"]
          list-mode: lax
          deny: *upstream
          allow:
            - github.com/perfpipe/perfpipe/pkg/perfdata
            - github.com/perfpipe/perfpipe/internal/codec
            - github.com/perfpipe/perfpipe/internal/container
            - github.com/perfpipe/perfpipe/internal/cpulist
            - github.com/perfpipe/perfpipe/internal/tracedata
        public:
          files: ["**/pkg/buildid/**", "**/pkg/ordered/**", "**/pkg/reader/**", "**/pkg/writer/**", "!$test"]
          list-mode: lax
          deny: *upstream
          allow:
            - github.com/perfpipe/perfpipe/pkg/perfdata
            - github.com/perfpipe/perfpipe/internal/codec
            - github.com/perfpipe/perfpipe/internal/container
            - github.com/perfpipe/perfpipe/internal/framing
            - github.com/perfpipe/perfpipe/internal/hugepage
            - github.com/perfpipe/perfpipe/internal/info
            - github.com/perfpipe/perfpipe/internal/safefile
            - github.com/perfpipe/perfpipe/internal/scratch
            - github.com/perfpipe/perfpipe/internal/tracedata
            - github.com/perfpipe/perfpipe/internal/zframe
        recorder:
          files: ["**/recorder/**", "!$test"]
          list-mode: lax
          deny: *upstream
          allow:
            - github.com/perfpipe/perfpipe/pkg/buildid
            - github.com/perfpipe/perfpipe/pkg/perfdata
            - github.com/perfpipe/perfpipe/pkg/writer
            - github.com/perfpipe/perfpipe/recorder
            - github.com/perfpipe/perfpipe/internal/container
            - github.com/perfpipe/perfpipe/internal/cpulist
            - github.com/perfpipe/perfpipe/internal/framing
            - github.com/perfpipe/perfpipe/internal/info
            - github.com/perfpipe/perfpipe/internal/safefile
            - github.com/perfpipe/perfpipe/internal/vdso
            - github.com/perfpipe/perfpipe/internal/zframe
        model:
          files: ["**/internal/flow/**", "**/internal/machine/**", "!$test"]
          list-mode: lax
          deny: *upstream
          allow:
            - github.com/perfpipe/perfpipe/pkg/perfdata
            - github.com/perfpipe/perfpipe/internal/flow
        binaries:
          files: ["**/internal/symbol/**", "**/internal/unwind/**", "!$test"]
          list-mode: lax
          deny: *upstream
          allow:
            - github.com/perfpipe/perfpipe/pkg/buildid
            - github.com/perfpipe/perfpipe/internal/safefile
            - github.com/perfpipe/perfpipe/internal/scratch
            - github.com/perfpipe/perfpipe/internal/symbol
            - github.com/perfpipe/perfpipe/internal/vdso
        bridges:
          files: ["**/internal/callchain/**", "**/internal/jit/**", "**/internal/origin/**", "**/internal/selection/**", "!$test"]
          list-mode: lax
          deny: *upstream
          allow:
            - github.com/perfpipe/perfpipe/pkg/perfdata
            - github.com/perfpipe/perfpipe/internal/cpulist
            - github.com/perfpipe/perfpipe/internal/flow
            - github.com/perfpipe/perfpipe/internal/machine
            - github.com/perfpipe/perfpipe/internal/origin
            - github.com/perfpipe/perfpipe/internal/symbol
            - github.com/perfpipe/perfpipe/internal/timeconv
            - github.com/perfpipe/perfpipe/internal/unwind
        stages:
          files: ["**/internal/inject/**", "**/internal/deferred/**", "**/internal/compat/**", "!$test"]
          list-mode: lax
          deny: *upstream
          allow:
            - github.com/perfpipe/perfpipe/pkg/buildid
            - github.com/perfpipe/perfpipe/pkg/ordered
            - github.com/perfpipe/perfpipe/pkg/perfdata
            - github.com/perfpipe/perfpipe/internal/callchain
            - github.com/perfpipe/perfpipe/internal/codec
            - github.com/perfpipe/perfpipe/internal/container
            - github.com/perfpipe/perfpipe/internal/deferred
            - github.com/perfpipe/perfpipe/internal/flow
            - github.com/perfpipe/perfpipe/internal/framing
            - github.com/perfpipe/perfpipe/internal/inject
            - github.com/perfpipe/perfpipe/internal/jit
            - github.com/perfpipe/perfpipe/internal/machine
            - github.com/perfpipe/perfpipe/internal/origin
            - github.com/perfpipe/perfpipe/internal/safefile
            - github.com/perfpipe/perfpipe/internal/scratch
            - github.com/perfpipe/perfpipe/internal/symbol
            - github.com/perfpipe/perfpipe/internal/timeconv
            - github.com/perfpipe/perfpipe/internal/tracedata
            - github.com/perfpipe/perfpipe/internal/vdso
        samples:
          files: ["**/internal/resolve/**", "!$test"]
          list-mode: lax
          deny: *upstream
          allow:
            - github.com/perfpipe/perfpipe/pkg/perfdata
            - github.com/perfpipe/perfpipe/internal/callchain
            - github.com/perfpipe/perfpipe/internal/flow
            - github.com/perfpipe/perfpipe/internal/hugepage
            - github.com/perfpipe/perfpipe/internal/jit
            - github.com/perfpipe/perfpipe/internal/machine
            - github.com/perfpipe/perfpipe/internal/origin
            - github.com/perfpipe/perfpipe/internal/selection
            - github.com/perfpipe/perfpipe/internal/symbol
            - github.com/perfpipe/perfpipe/internal/tracepoint
        formats:
          files: ["**/internal/export/**", "!$test"]
          list-mode: lax
          deny: *upstream
          allow:
            - github.com/perfpipe/perfpipe/pkg/perfdata
            - github.com/perfpipe/perfpipe/pkg/reader
            - github.com/perfpipe/perfpipe/internal/codec
            - github.com/perfpipe/perfpipe/internal/export
            - github.com/perfpipe/perfpipe/internal/flow
            - github.com/perfpipe/perfpipe/internal/hugepage
            - github.com/perfpipe/perfpipe/internal/info
            - github.com/perfpipe/perfpipe/internal/machine
            - github.com/perfpipe/perfpipe/internal/resolve
            - github.com/perfpipe/perfpipe/internal/safefile
            - github.com/perfpipe/perfpipe/internal/scratch
            - github.com/perfpipe/perfpipe/internal/selection
            - github.com/perfpipe/perfpipe/internal/tracepoint
        cli:
          files: ["**/internal/cli/*.go", "!$test"]
          list-mode: lax
          deny: *upstream
          allow:
            - github.com/perfpipe/perfpipe/pkg/
            - github.com/perfpipe/perfpipe/internal/flow
            - github.com/perfpipe/perfpipe/internal/scratch
        commands:
          files: ["**/cmd/**", "**/internal/convert/**", "**/internal/cli/*/*.go", "!$test"]
          deny:
            - pkg: github.com/perfpipe/perfpipe/internal/synth
              desc: it is for tests
            - pkg: github.com/perfpipe/perfpipe/internal/testenv
              desc: it is for tests
        formats-stay-in-export:
          files: ["$all", "!$test", "!**/internal/export/**", "!**/bench/**"]
          deny:
            - pkg: github.com/apache/arrow
              desc: Arrow types stay in internal/export
            - pkg: github.com/parquet-go
              desc: Parquet types stay in internal/export
            - pkg: github.com/google/pprof
              desc: pprof types stay in internal/export

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
