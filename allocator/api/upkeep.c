/* Calls that look at a heap as a whole: walk, check and trim. */
#include "allocator/api/registry.h"

/* A page's blocks are copied out under the zone's lock and visited without it. */
struct walk {
    struct bh_heap *heap;
    bh_block_visitor *visit;
    void *context;
    size_t count;
    struct mapping blocks[PAGE_BYTES / MIN_ALIGNMENT];
};

static bool note_if_live(void *block, size_t size_bytes, void *context) {
    struct walk *walk = context;
    /* Blocks in caches are out too, but carry a tag. */
    if (guard_of(walk->heap) || !free_block_is_tagged(block, instance_of(walk->heap)->caches.secret))
        walk->blocks[walk->count++] = (struct mapping){block, size_bytes};
    return true;
}

static bool visit_noted(struct walk *walk) {
    struct guard *guard = guard_of(walk->heap);
    for (size_t i = 0; i < walk->count; i++) {
        struct mapping block = walk->blocks[i];
        size_t size_bytes = guard ? guard_find_size(guard, block.start) : block.size_bytes;
        if (size_bytes != NOT_FOUND && !walk->visit(block.start, size_bytes, walk->context))
            return false;
    }
    return true;
}

/* Notes the blocks of the next page that has any, and moves past it. False at the end of the zone. */
static bool note_next_page(struct walk *walk, struct zone *zone, size_t *number, size_t *page) {
    const struct arena_group *group = &zone->buddy.group;
    walk->count = 0;
    lock_acquire(&zone->lock);
    while (!walk->count && *number < group->end_number) {
        const struct arena *arena = group->arenas[*number];
        if (arena && (*page = bitmap_run_end(arena->free_pages, max_size(*page, arena->first_page),
                                             arena->end_page, true)) < arena->end_page) {
            page_walk(arena, (*page)++, note_if_live, walk);
        } else {
            ++*number;
            *page = 0;
        }
    }
    zone_unlock(zone);
    return walk->count;
}

static bool note_next_huge(struct walk *walk, struct huge *huge, uintptr_t *after) {
    walk->count = 0;
    lock_acquire(&huge->lock);
    for (size_t i = 0; i < huge->count && walk->count < ARRAY_COUNT(walk->blocks); i++)
        if ((uintptr_t)huge->blocks[i].start > *after) {
            walk->blocks[walk->count++] = huge->blocks[i];
            *after = (uintptr_t)huge->blocks[i].start;
        }
    lock_release(&huge->lock);
    return walk->count;
}

bool bh_heap_walk(bh_heap *heap, bh_block_visitor *visit, void *context) {
    if (!visit)
        return fail_with(EINVAL);
    struct caller caller = registry_caller(heap, __func__, NULL);
    if (!caller.instance)
        return true;
    struct heap *core = &caller.instance->heap;
    struct walk walk = {.heap = heap, .visit = visit, .context = context};
    for (size_t i = 0; i < heap_zone_count(core); i++)
        for (size_t number = 0, page = 0; note_next_page(&walk, core->zones[i], &number, &page);)
            if (!visit_noted(&walk))
                return false;
    for (uintptr_t after = 0; note_next_huge(&walk, &core->huge, &after);)
        if (!visit_noted(&walk))
            return false;
    return true;
}

const char *bh_heap_check(bh_heap *heap) {
    struct caller caller = registry_caller(heap, __func__, NULL);
    return caller.instance ? instance_check(caller.instance, caller.cache) : NULL;
}

bool bh_heap_trim(bh_heap *heap) {
    struct caller caller = registry_caller(heap, __func__, NULL);
    if (guard_of(heap))
        guard_release_held(&heap->guard);
    if (!heap && registry_start())
        registry_drop_spares();
    return caller.instance && instance_trim(caller.instance, caller.cache, caller.call);
}
