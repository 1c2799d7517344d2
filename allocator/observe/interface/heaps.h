/* Goes through the heaps that a program has created, in this process or in another. */
#pragma once

#include "allocator/api/registry.h"
#include "allocator/observe/stats.h"

struct listed_heap {
    const struct instance *address;
    uint64_t number;
    const char *name; /* Has BH_NAME_MAX_BYTES to read, and perhaps no NUL. */
};

typedef bool heap_visitor(struct reader *reader, const struct listed_heap *heap, void *context);

/* The newest first. False if the list could not be read or changed meanwhile, or if `visit` gave false. */
bool heaps_visit(struct reader *reader, const struct registry *address, heap_visitor *visit, void *context);
bool heaps_read_stats(struct reader *reader, const struct listed_heap *heap, struct bh_stats *stats);
