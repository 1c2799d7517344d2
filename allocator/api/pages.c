/* A heap's buddy system, with no cache or size class in between. */
#include "allocator/api/blocks.h"

_Static_assert(BH_PAGE_BYTES == PAGE_BYTES && BH_ORDER_COUNT == ORDER_COUNT,
               "the public page is the buddy's");

static void *take(struct bh_heap *heap, const char *call, size_t page_count, size_t alignment_pages) {
    size_t size_bytes = page_count <= PTRDIFF_MAX / PAGE_BYTES ? page_count * PAGE_BYTES : SIZE_MAX;
    return blocks_alloc(heap, call, NULL,
                        (struct request){size_bytes, alignment_pages * PAGE_BYTES, .is_exact = true});
}

static void give(struct bh_heap *heap, const char *call, void *pages, size_t page_count) {
    if (!pages)
        return;
    size_t size_bytes = blocks_usable_size(heap, pages, call, MISTAKE_DOUBLE_FREE);
    const struct space *space = &instance_of(heap)->heap.space;
    /* A mapping of its own is rounded to the kernel's pages, and one that is reused may be an eighth longer.
     */
    size_t slack_bytes = space_find_arena(space, pages) ? 0 : size_bytes / 8 + space->os->page_bytes - 1;
    if ((uintptr_t)pages % PAGE_BYTES || page_count > size_bytes / PAGE_BYTES ||
        size_bytes - page_count * PAGE_BYTES > slack_bytes)
        mistake_report(space->os, MISTAKE_WRONG_SIZE, call, pages, size_bytes);
    blocks_free(heap, pages, call);
}

void *bh_pages_alloc(bh_heap *heap, unsigned order) {
    return order < ORDER_COUNT ? take(heap, __func__, bit_of(order), bit_of(order)) : fail_with(EINVAL);
}

void bh_pages_free(bh_heap *heap, void *pages, unsigned order) {
    give(heap, __func__, pages, order < ORDER_COUNT ? bit_of(order) : SIZE_MAX);
}

void *bh_pages_alloc_exact(bh_heap *heap, size_t page_count) {
    return page_count ? take(heap, __func__, page_count, 1) : fail_with(EINVAL);
}

void bh_pages_free_exact(bh_heap *heap, void *pages, size_t page_count) {
    give(heap, __func__, pages, page_count);
}

void bh_pages_count_free(bh_heap *heap, size_t counts[BH_ORDER_COUNT]) {
    struct heap *core = &instance_of(heap)->heap;
    if (guard_of(heap))
        guard_release_held(&heap->guard);
    for (unsigned order = 0; order < ORDER_COUNT; order++)
        counts[order] = 0;
    for (size_t i = 0; i < heap_zone_count(core); i++) {
        struct zone *zone = core->zones[i];
        lock_acquire(&zone->lock);
        for (unsigned order = 0; order < ORDER_COUNT; order++)
            counts[order] += zone->buddy.free_block_counts[order];
        zone_unlock(zone);
    }
}
