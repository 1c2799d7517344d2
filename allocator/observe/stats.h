/* Fills the public struct bh_stats, which does not change when the size classes do. */
#pragma once

#include "allocator/observe/usage.h"

#include <buddyheap/stats.h>

#define PROCESS_HEAP_NAME "process"

/* `name` ends at a NUL, or where stats->name is full. */
void stats_from_usage(struct bh_stats *stats, const struct usage *usage, uint64_t number, const char *name);
/* Adds the kernel's figures from a /proc/PID/statm, if that can be read. Keeps errno. */
void stats_add_rss(struct bh_stats *stats, const char *statm_path);
