#!/bin/bash
# clang.sh FILE_COUNT: compiles that many of the allocator's files, and prints digests of the objects.
set -euo pipefail

shopt -s globstar
sources=(allocator/**/*.c)
for source in "${sources[@]:0:$1}"; do
    clang -O2 -D_GNU_SOURCE -I. -Iallocator/include -c "$source" -o "$SCRATCH/object.o"
    echo "$source $(sha256sum <"$SCRATCH/object.o")"
done
