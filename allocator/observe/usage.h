/* Where an instance's memory is. Reading it allocates nothing and costs the fast paths nothing. */
#pragma once

#include "allocator/instance.h"
#include "allocator/observe/reader.h"

/* footprint = live + cached + holes + dirty + metadata */
struct usage {
    size_t footprint_bytes, live_bytes, cached_bytes, hole_bytes, dirty_bytes, metadata_bytes;
    size_t run_bytes, huge_bytes, huge_count; /* Parts of what is live: BIN_RUN, and huge blocks. */
    size_t peak_bytes, limit_bytes, mapped_bytes, purged_bytes, failure_count, thread_count;
    size_t live_counts[BIN_COUNT], cached_counts[BIN_COUNT];
    size_t slab_page_counts[FIRST_FIT_BIN];
    size_t free_block_counts[ORDER_COUNT];
};

/* Exact while no other thread is running. */
void usage_read(struct instance *instance, struct usage *usage);
/* The same for an instance at an address of the reader's. False if it could not be read or made no sense. */
bool usage_read_through(struct reader *reader, const struct instance *address, struct usage *usage);
