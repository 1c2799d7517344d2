/* Where an instance's memory is. Reading it allocates nothing and costs the fast paths nothing. */
#pragma once

#include "allocator/instance.h"

/* footprint = live + cached + holes + dirty + metadata */
struct usage {
    size_t footprint_bytes, live_bytes, cached_bytes, hole_bytes, dirty_bytes, metadata_bytes;
    size_t huge_bytes, huge_count; /* Part of what is live. */
    size_t peak_bytes, mapped_bytes, purged_bytes, failure_count;
    size_t live_counts[BIN_COUNT], cached_counts[BIN_COUNT];
    size_t free_block_counts[ORDER_COUNT];
};

/* Exact while no other thread is running. */
void usage_read(struct instance *instance, struct usage *usage);
