#include "allocator/api/recycle.h"

#define CALL "bh_heap_destroy"

struct page_blocks {
    size_t count;
    void *starts[PAGE_BYTES / MIN_ALIGNMENT];
};

static bool note_block(void *block, size_t size_bytes, void *context) {
    struct page_blocks *blocks = context;
    (void)size_bytes;
    blocks->starts[blocks->count++] = block;
    return true;
}

static void free_page(struct zone *zone, struct arena *arena, size_t page) REQUIRES(zone->lock) {
    struct page_blocks blocks;
    blocks.count = 0;
    page_walk(arena, page, note_block, &blocks);
    for (size_t done = 0; done < blocks.count;) {
        size_t offset = arena_offset(arena, blocks.starts[done]);
        unsigned bin = bin_of_start(arena->bins, arena->starts, offset);
        bool are_alike =
            bin != BIN_NONE && bin < FIRST_FIT_BIN && !arena->descriptors[page].slab.lodger_count;
        done += zone_give_blocks(zone, bin == BIN_NONE ? slab_lodger_bin(arena, offset) : bin,
                                 blocks.starts + done, are_alike ? blocks.count - done : 1);
    }
}

bool recycle_instance(struct instance *instance) {
    struct heap *heap = &instance->heap;
    struct zone *zone = heap->zones[0];
    instance_allow_background(instance, false);
    if (heap_zone_count(heap) > 1 || zone->buddy.group.count > 1 || heap->huge.count)
        return false;
    while (instance->caches.first)
        caches_detach(&instance->caches, instance->caches.first);
    caches_drain_all(&instance->caches, NULL, CALL);
    /* A cache that a fork lost still has tags in its blocks, which would look like double frees. */
    if (zone->internal_page_count)
        return false;

    lock_acquire(&zone->lock);
    FOR_EACH_ARENA(&zone->buddy.group, arena) {
        for (size_t page = arena->first_page;
             (page = bitmap_run_end(arena->free_pages, page, arena->end_page, true)) < arena->end_page;
             page++)
            free_page(zone, arena, page);
    }
    zone_unlock(zone);
    heap_purge_excess(heap);
    POKE(heap->space.peak_bytes, PEEK(heap->space.footprint_bytes));
    POKE(heap->space.purged_bytes, 0);
    POKE(instance->failure_count, 0);
    POKE(instance->has_oversized_blocks, false);
    return true;
}
