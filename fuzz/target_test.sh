#!/usr/bin/env bash
# Replays a target's committed corpus, then fuzzes from nothing with a fixed seed.
# usage: target_test.sh [--preload=LIB] BINARY [LIBFUZZER_FLAG...]
set -euo pipefail

preload=
if [[ $1 == --preload=* ]]; then
    preload=${1#*=}
    shift
fi
binary=$1
shift

corpus=fuzz/corpus/$(basename "$binary")
if [[ -d $corpus ]]; then
    LD_PRELOAD=$preload "$binary" "$corpus"/*
fi
LD_PRELOAD=$preload "$binary" -seed=1 -timeout=30 -artifact_prefix="$TEST_UNDECLARED_OUTPUTS_DIR/" "$@"
