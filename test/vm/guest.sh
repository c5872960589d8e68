#!/bin/bash
# guest.sh BIN OUT: records a KVM guest and its host with perfrecord, inside the
# emulated VM, injects the one into the other, and checks that perfconv and
# stock perf name the guest's functions. BIN holds our commands; OUT gets the results.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
bin=$(cd "$1" && pwd) out=$2
extra=$(mktemp -d)
trap 'rm -rf "$extra"' EXIT
cp "$bin/perfrecord" "$here/inside/record-pair" "$extra/"
rm -rf "$out/host" "$out/guest" "$out/cache"
"$here/boot.sh" -n -c 4 -m 3072 -t 1800 -x "$extra" -o "$out" record-pair

cd "$out"
export PERF_BUILDID_DIR=$PWD/cache
symfs=$here/../../testdata/rootfs
"$bin/perfinject" --guest guest -o both.data host

# named TEXT NAME...: fails unless TEXT has each NAME.
named() {
	local text=$1 name
	shift
	for name; do
		grep -Eq "$name" <<<"$text" || { echo "guest.sh: no sample in $name" >&2; exit 1; }
	done
}
# Only the guest runs mixer, and only the host's event has no :G. The guest's
# kernel is named from the cache, where perfinject has put its symbols.
stacks=$("$bin/perfconv" -q --to folded --symfs "$symfs" both.data | grep '^cpu-clock;mix')
awk '$NF >= 10' <<<"$stacks"
named "$stacks" hash_block descend alpha_spin ';(asm_|_*do_|native_|_raw_spin|clear_page)'
named "$(perf script -f -i both.data --symfs "$symfs" -G -F machine_pid,event,ip,sym | grep -v ':G:')" 'VM:.*hash_block'
echo "guest.sh: the guest's functions are named"
