#include "allocator/pools/loose.h"

#include "allocator/api/debugger.h"

/* Fills an entry that has been promised. */
static void record(struct pool *pool, struct range range) REQUIRES(pool->lock) {
    ranges_insert(&pool->loose, range, VACANT_WORD);
    pool->held_bytes += range.size_bytes;
}

/* The entry stays promised. */
static struct range withdraw(struct pool *pool, struct range *entry) REQUIRES(pool->lock) {
    struct range range = *entry;
    ranges_remove(&pool->loose, entry);
    pool->held_bytes -= range.size_bytes;
    return range;
}

void *loose_alloc(struct pool *pool, size_t index, size_t asked_bytes, const char *call) {
    size_t size_bytes = index == NO_CLASS ? asked_bytes : pool->classes[index].size_bytes;
    size_t alignment = pool->classes[min_size(index, pool->class_count - 1)].alignment;
    char *block = source_take(pool->head.heap, size_bytes, alignment, call);
    if (!block)
        return NULL;
    bool has_room = pool_lock_with_room(pool, &pool->loose, call);
    if (has_room)
        record(pool, (struct range){block, size_bytes, .class_index = index});
    pool_unlock(pool);
    if (!has_room) {
        source_give(pool->head.heap, block, call);
        return NULL;
    }
    if (pool->is_checked && source_is_watched(pool->head.heap))
        debugger_forbid(block + asked_bytes, size_bytes - asked_bytes);
    return block;
}

struct range *loose_require_live(struct pool *pool, const void *block, size_t sgi_bytes,
                                 enum mistake if_freed, const char *call) {
    struct range *range = ranges_find(&pool->loose, block);
    if (!range || range->start != block)
        pool_report_stranger(pool, if_freed, call, block);
    size_t named_bytes =
        sgi_bytes > BH_SGI_MAX_BYTES ? sgi_bytes : round_up(max_size(sgi_bytes, 1), STEP_BYTES);
    if (pool->is_sgi && named_bytes != range->size_bytes)
        pool_report(pool, MISTAKE_WRONG_SIZE, call, block, range->size_bytes);
    return range;
}

void loose_free(struct pool *pool, struct range *range, const char *call) {
    struct range freed = withdraw(pool, range);
    pool->loose.count--;
    if (pool->is_checked && freed.class_index != NO_CLASS)
        pool->classes[freed.class_index].checked_count--;
    pool_unlock(pool);
    source_give(pool->head.heap, freed.start, call);
}

void *loose_resize(struct pool *pool, struct range *range, size_t size_bytes) {
    struct range old = withdraw(pool, range);
    pool_unlock(pool);
    char *moved = bh_heap_realloc(pool->head.heap, old.start, size_bytes);
    pool_lock(pool);
    record(pool, moved ? (struct range){moved, size_bytes, .class_index = NO_CLASS} : old);
    pool_unlock(pool);
    return moved;
}
