/* All heaps of another process, the process's own first and then the newest. */
#pragma once

#include "allocator/cli/census.h"
#include "allocator/observe/interface/beacon.h"

enum { SNAPSHOT_MAX_HEAPS = 1 << 16 };

struct snapshot {
    size_t count;
    struct bh_stats *stats;
    struct census *censuses; /* Empty unless pages were asked for. */
};

/* False if something could not be read, changed meanwhile or made no sense. Nothing then needs freeing. */
bool snapshot_take(struct snapshot *snapshot, struct reader *reader, const struct beacon *beacon,
                   bool with_pages);
void snapshot_free(struct snapshot *snapshot);
