/* What a fuzz target defines. Both engines, and OSS-Fuzz's, call these. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Runs one input and returns 0. It leaves no state behind, so that an input always replays. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes);

/* Optional; runs once, before any input. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
