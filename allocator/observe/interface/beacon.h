/* How another process finds the heaps. An ELF note, which is loaded and survives stripping, holds the
 * distance from its own descriptor to the beacon. All of it is constant, so start-up does nothing for it. */
#pragma once

#include "allocator/api/registry.h"
#include "allocator/observe/profiler.h"

#define BEACON_NOTE_NAME "buddyheap"

struct beacon {
    /* These two stay first in every release. */
    char version[24];
    uint64_t layout;
    const struct instance *process_instance;
    const struct registry *registry;
    const struct profiler *profiler;
    const uint32_t *bin_sizes;
};

/* Tells apart two builds of one version whose structs differ. */
#define LAYOUT_MIX(a, b, c, d) (((((uint64_t)(a)*1000003) + (b)) * 1000003 + (c)) * 1000003 + (d))
#define BEACON_LAYOUT                                                                                        \
    LAYOUT_MIX(LAYOUT_MIX(sizeof(struct instance), sizeof(struct bh_heap),                                   \
                          offsetof(struct instance, caches.first), offsetof(struct heap, huge.count)),       \
               LAYOUT_MIX(sizeof(struct zone), offsetof(struct zone, out_counts),                            \
                          offsetof(struct zone, slabs.page_counts), offsetof(struct zone, allowance)),       \
               LAYOUT_MIX(sizeof(struct cache), offsetof(struct cache, lists), offsetof(struct cache, next), \
                          offsetof(struct cache, stocks)),                                                   \
               LAYOUT_MIX(sizeof(struct arena), sizeof(struct depot), sizeof(struct profiler),               \
                          sizeof(struct stack_record)))
