#!/bin/sh
# Draws docs/flamegraph.png from the recording that `make demo` leaves in out/.
# Needs flamegraph.pl (or its path in $FLAMEGRAPH) and rsvg-convert.
set -eu
cd "$(dirname "$0")/.."
bin/perfconv -q --to folded out/perf.data |
	sed -E 's#[[:alnum:]_.]+/|\(\*[[:alnum:]]+\)\.##g' | # Go's import paths and receivers, to leave room
	perl "${FLAMEGRAPH:-$(command -v flamegraph.pl)}" --hash --width 1200 --minwidth 4 --title 'make demo' |
	sed 's/>Search</></; s/url(#background)/white/' | # a picture cannot be searched
	rsvg-convert -o docs/flamegraph.png
