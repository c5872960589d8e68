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
        formats-stay-in-export:
          files: ["$all", "!$test", "!**/internal/export/**", "!**/bench/**"]
          deny:
            - pkg: github.com/apache/arrow
              desc: Arrow types stay in internal/export
            - pkg: github.com/google/pprof
              desc: pprof types stay in internal/export

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable:
    - gofmt
