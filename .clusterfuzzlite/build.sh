#!/usr/bin/env bash
# Builds the fuzzers in OSS-Fuzz's convention: with $CC, $CFLAGS, $CXX, $CXXFLAGS and $LIB_FUZZING_ENGINE,
# into $OUT. Start it in the top folder of the workspace. Bazel only lists the sources.
set -euo pipefail
exec bazel run //fuzz:oss_fuzz
