#!/usr/bin/env bash
# Usage: debuggers_test.sh MISUSE MISUSE_WITH_ASAN. Each error is reported, and a correct run is not.
set -euo pipefail

# expect REPORT COMMAND...
expect() {
    local output
    output=$("${@:2}" 2>&1) || true
    [[ $output == *"$1"* ]] || { echo "no '$1' from ${*:2}: $output" && exit 1; }
}

export ASAN_OPTIONS=symbolize=0
memcheck=(valgrind --quiet --error-exitcode=1 --leak-check=full "$1")
for heap in own process; do
    "$2" sgi $heap none
    "${memcheck[@]}" sgi $heap none
    for piece in sgi pool set region; do
        for error in overflow use-after-free; do
            expect "WRITE of size 1" "$2" $piece $heap $error
        done
    done
done
# Valgrind is slow to start, so each piece gets one error.
expect "Invalid write of size 1" "${memcheck[@]}" sgi own overflow
expect "free'd" "${memcheck[@]}" pool own use-after-free
expect "Invalid write of size 1" "${memcheck[@]}" set process overflow
expect "free'd" "${memcheck[@]}" region process use-after-free
