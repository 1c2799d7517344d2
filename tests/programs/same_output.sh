#!/bin/bash
# Runs a script on glibc's allocator and on another, and fails unless both runs succeed and print
# the same. Each run starts in the current directory and is given an empty one in $SCRATCH.
#
#   same_output.sh LIBRARY SCRIPT [ARGUMENT...]
set -euo pipefail

library=$(realpath "$1")
shift
results=$(mktemp -d -p "${TEST_TMPDIR:-/tmp}")
trap 'rm -rf "$results"' EXIT

run_on() {
    local name=$1 preload=$2
    shift 2
    mkdir "$results/$name"
    # The loader only warns about a library that it cannot preload.
    LD_PRELOAD=$preload grep -qF "$(basename "$preload")" /proc/self/maps
    if ! SCRATCH=$results/$name LD_PRELOAD=$preload "$@" >"$results/$name.out" 2>&1; then
        cat "$results/$name.out"
        echo "$1 failed on $name" >&2
        exit 1
    fi
}

# libc is preloaded too, as redis-server would otherwise use the jemalloc that it is linked with.
run_on glibc libc.so.6 "$@"
run_on buddyheap "$library" "$@"
test -s "$results/glibc.out"
diff -u "$results/glibc.out" "$results/buddyheap.out"
cat "$results/buddyheap.out"
