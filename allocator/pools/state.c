#include "allocator/pools/state.h"

enum { FIRST_TABLE_CAPACITY = 16 };

bool pool_lock_with_room(struct pool *pool, struct ranges *ranges, const char *call) {
    pool_lock(pool);
    for (size_t capacity; 2 * ranges->count >= (capacity = ranges_capacity(ranges));) {
        size_t new_capacity = max_size(2 * capacity, FIRST_TABLE_CAPACITY);
        pool_unlock(pool);
        struct range_table *unused =
            source_take(pool->head.heap, range_table_bytes(new_capacity), MIN_ALIGNMENT, call);
        pool_lock(pool);
        if (!unused)
            break;
        if (capacity == ranges_capacity(ranges)) {
            unused = ranges_move(ranges, unused, new_capacity);
            /* Fronts read the old words of the chunks until a miss sends them for the new ones. */
            if (ranges == &pool->chunks) {
                ranges->table->outgrown = unused;
                continue;
            }
        }
        pool_unlock(pool);
        source_give(pool->head.heap, unused, call);
        pool_lock(pool);
    }
    bool has_room = ranges->count < ranges_capacity(ranges);
    ranges->count += has_room;
    return has_room;
}

void pool_release_ranges(struct pool *pool, struct ranges *ranges, const char *call) {
    for (size_t position = 0; ranges->count && position < ranges_capacity(ranges); position++) {
        struct range range = *ranges_at(ranges, position);
        if (!range.start)
            continue;
        pool_lock(pool);
        ranges_remove(ranges, ranges_at(ranges, position));
        ranges->count--;
        pool->held_bytes -= range.size_bytes;
        pool_unlock(pool);
        source_give(pool->head.heap, range.start, call);
    }
}

void pool_report(struct pool *pool, enum mistake mistake, const char *call, const void *address,
                 size_t block_bytes) UNCHECKED_LOCKING {
    pool_unlock(pool);
    mistake_report(pool->lock.os, mistake, call, address, block_bytes);
}

void pool_report_stranger(struct pool *pool, enum mistake if_freed, const char *call,
                          const void *address) UNCHECKED_LOCKING {
    const struct range *range = ranges_search(&pool->loose, address);
    if (range || (range = ranges_search(&pool->chunks, address)))
        pool_report(pool, MISTAKE_INTERIOR_POINTER, call, address, range->size_bytes);
    pool_unlock(pool);
    enum mistake mistake = source_diagnose(pool->head.heap, address);
    mistake_report(pool->lock.os, mistake == MISTAKE_DOUBLE_FREE ? if_freed : mistake, call, address, 0);
}
