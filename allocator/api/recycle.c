#include "allocator/api/recycle.h"

/* Forgets all blocks of a slab's own bin but one, whose going then brings the slab's indexes up to date. */
static void thin_out_slab(struct zone *zone, struct arena *arena, size_t page) REQUIRES(zone->lock) {
    unsigned bin = PEEK(arena->bins[page * CELLS_PER_PAGE]);
    uint16_t *out_count = &arena->descriptors[page].slab.out_count;
    if (bin == BIN_NONE || bin >= FIRST_FIT_BIN || !*out_count)
        return;
    bool is_one_kept = false;
    for (size_t cell = page * CELLS_PER_PAGE; cell < (page + 1) * CELLS_PER_PAGE; cell++) {
        uint64_t starts = PEEK(arena->starts[cell]);
        POKE(arena->starts[cell], is_one_kept ? 0 : starts & -starts);
        is_one_kept |= starts != 0;
    }
    zone->out_counts[bin] -= *out_count - 1U;
    *out_count = 1;
}

static bool free_block(void *block, size_t size_bytes, void *context) UNCHECKED_LOCKING {
    struct arena *arena = context;
    (void)size_bytes;
    size_t offset = arena_offset(arena, block);
    unsigned bin = bin_of_start(arena->bins, arena->starts, offset);
    return zone_give_blocks(arena->zone, bin == BIN_NONE ? slab_lodger_bin(arena, offset) : bin, &block, 1);
}

static void free_caches(struct heap *heap, struct cache *cache) {
    for (struct cache *next; cache; cache = next) {
        next = cache->next;
        heap_give_internal_run(heap, cache);
    }
}

/* Their blocks stay out, to be freed with the rest. Any other secret voids their tags. */
static void drop_caches(struct caches *caches) {
    free_caches(caches->heap, caches->first);
    free_caches(caches->heap, caches->first_parked);
    *caches = (struct caches){.heap = caches->heap, .secret = (caches->secret + 1) | bit_of(63)};
    lock_init(&caches->lock, caches->heap->space.os);
}

bool recycle_instance(struct instance *instance) {
    struct heap *heap = &instance->heap;
    struct zone *zone = heap->zones[0];
    instance_allow_background(instance, false);
    if (heap_zone_count(heap) > 1 || zone->buddy.group.count > 1 || heap->huge.count)
        return false;
    /* Only a heap that has had a background thread has used its depots. */
    if (PEEK(instance->background.not_before_ns))
        caches_drain_depots(&instance->caches, "bh_heap_destroy");
    drop_caches(&instance->caches);

    lock_acquire(&zone->lock);
    FOR_EACH_ARENA(&zone->buddy.group, arena) {
        for (size_t page = arena->first_page;
             (page = bitmap_run_end(arena->free_pages, page, arena->end_page, true)) < arena->end_page;
             page++) {
            thin_out_slab(zone, arena, page);
            page_walk(arena, page, free_block, arena);
        }
    }
    zone_unlock(zone);
    heap_purge_excess(heap);
    POKE(heap->space.peak_bytes, PEEK(heap->space.footprint_bytes));
    POKE(heap->space.purged_bytes, 0);
    POKE(instance->failure_count, 0);
    POKE(instance->has_oversized_blocks, false);
    return true;
}
