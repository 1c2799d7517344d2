/* A simulated machine with one core for each thread, which counts what the cores share. See docs/scaling.md.
 */
#pragma once

#include "allocator/instance.h"

enum { CORE_MAX_COUNT = 64 };

extern struct instance instance;

/* Runs `body` on each core and prints the counts as the rest of a table row. Once in a process. */
void machine_run(unsigned core_count, void (*body)(unsigned core));
/* These three act on the calling core. */
void machine_spend(uint64_t duration_ns);
void machine_start_counting(void);
void machine_note_call(void);
