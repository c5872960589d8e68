#!/bin/sh
# fuzz.sh TIME: runs every fuzz target for that long. Go runs only one at a time.
set -eu
cd "$(dirname "$0")/.."
grep -rE '^func Fuzz' --include='*_test.go' . | sed -E 's|/[^/]*:func (Fuzz[[:alnum:]_]*).*| \1|' | sort |
	while read -r package target; do
		echo "== $package $target"
		go test "$package" -run '^$' -fuzz "^$target\$" -fuzztime "$1" -fuzzminimizetime 1x </dev/null
	done
