#include "allocator/pools/loose.h"

#include "allocator/api/debugger.h"

/* The calling thread's own shelf is the 0th. */
static struct shelf *nth_shelf(struct pool *pool, size_t n) {
    return &pool->loose[((pool->is_shared ? bh_thread_slot : 0) + n) % LOOSE_SHELF_COUNT];
}

void *loose_alloc(struct pool *pool, size_t index, size_t asked_bytes, const char *call) {
    size_t size_bytes = index == NO_CLASS ? asked_bytes : pool->classes[index].size_bytes;
    size_t alignment = pool->classes[min_size(index, pool->class_count - 1)].alignment;
    char *block = source_take(pool->head.heap, size_bytes, alignment, call);
    if (!block)
        return NULL;
    struct shelf *shelf = nth_shelf(pool, 0);
    bool has_room = shelf_lock_with_room(pool, shelf, call);
    if (has_room)
        shelf_put(shelf, (struct range){block, size_bytes, .class_index = index}, VACANT_WORD);
    shelf_unlock(pool, shelf);
    if (!has_room) {
        source_give(pool->head.heap, block, call);
        return NULL;
    }
    if (pool->is_checked && source_is_watched(pool->head.heap))
        debugger_forbid(block + asked_bytes, size_bytes - asked_bytes);
    return block;
}

/* Takes a block off its shelf, and gives that, or NULL. */
INLINE struct shelf *withdraw(struct pool *pool, const void *block, size_t sgi_bytes,
                              enum loose_search search, bool keeps_entry, struct range *range,
                              const char *call) {
    for (size_t n = 0; n < search; n++) {
        struct shelf *shelf = nth_shelf(pool, n);
        shelf_lock(pool, shelf);
        struct range *entry = ranges_find(&shelf->ranges, block);
        bool is_found = entry && entry->start == block;
        if (is_found) {
            *range = shelf_take(shelf, entry);
            shelf->ranges.count -= !keeps_entry;
        }
        shelf_unlock(pool, shelf);
        if (!is_found)
            continue;
        size_t named_bytes =
            sgi_bytes > BH_SGI_MAX_BYTES ? sgi_bytes : round_up(max_size(sgi_bytes, 1), STEP_BYTES);
        if (pool->is_sgi && named_bytes != range->size_bytes)
            mistake_report(shelf->lock.os, MISTAKE_WRONG_SIZE, call, block, range->size_bytes);
        return shelf;
    }
    return NULL;
}

bool loose_free(struct pool *pool, void *block, size_t sgi_bytes, enum loose_search search,
                const char *call) {
    struct range range = {0};
    if (!withdraw(pool, block, sgi_bytes, search, false, &range, call))
        return false;
    if (pool->is_checked && range.class_index != NO_CLASS) {
        pool_lock(pool);
        pool->classes[range.class_index].checked_count--;
        pool_unlock(pool);
    }
    source_give(pool->head.heap, block, call);
    return true;
}

bool loose_resize(struct pool *pool, void *block, size_t sgi_bytes, size_t new_bytes, void **resized,
                  const char *call) {
    struct range range = {0};
    struct shelf *shelf = withdraw(pool, block, sgi_bytes, LOOSE_ALL_SHELVES, true, &range, call);
    if (!shelf)
        return false;
    if (min_size(sgi_bytes, new_bytes) > BH_SGI_MAX_BYTES &&
        (*resized = bh_heap_realloc(pool->head.heap, block, new_bytes)))
        range = (struct range){*resized, new_bytes, .class_index = NO_CLASS};
    shelf_lock(pool, shelf);
    shelf_put(shelf, range, VACANT_WORD);
    shelf_unlock(pool, shelf);
    return true;
}
