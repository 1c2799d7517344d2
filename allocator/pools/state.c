#include "allocator/pools/state.h"

enum { FIRST_TABLE_CAPACITY = 16 };

bool shelf_lock_with_room(struct pool *pool, struct shelf *shelf, const char *call) {
    struct ranges *ranges = &shelf->ranges;
    shelf_lock(pool, shelf);
    for (size_t capacity; 2 * ranges->count >= (capacity = ranges_capacity(ranges));) {
        size_t new_capacity = max_size(2 * capacity, FIRST_TABLE_CAPACITY);
        shelf_unlock(pool, shelf);
        struct range_table *unused =
            source_take(pool->head.heap, range_table_bytes(new_capacity), MIN_ALIGNMENT, call);
        shelf_lock(pool, shelf);
        if (!unused)
            break;
        if (capacity == ranges_capacity(ranges)) {
            unused = ranges_move(ranges, unused, new_capacity);
            /* Fronts read the old words of the chunks until a miss sends them for the new ones. */
            if (shelf == &pool->store) {
                ranges->table->outgrown = unused;
                continue;
            }
        }
        shelf_unlock(pool, shelf);
        source_give(pool->head.heap, unused, call);
        shelf_lock(pool, shelf);
    }
    bool has_room = ranges->count < ranges_capacity(ranges);
    ranges->count += has_room;
    return has_room;
}

void shelf_release(struct pool *pool, struct shelf *shelf, const char *call) {
    struct ranges *ranges = &shelf->ranges;
    for (size_t position = 0; ranges->count && position < ranges_capacity(ranges); position++) {
        if (!ranges_at(ranges, position)->start)
            continue;
        shelf_lock(pool, shelf);
        struct range range = shelf_take(shelf, ranges_at(ranges, position));
        ranges->count--;
        shelf_unlock(pool, shelf);
        source_give(pool->head.heap, range_heap_block(&range), call);
    }
}

const char *shelf_check(struct pool *pool, struct shelf *shelf) {
    shelf_lock(pool, shelf);
    const char *broken = ranges_check(&shelf->ranges, shelf->held_bytes);
    shelf_unlock(pool, shelf);
    return broken;
}

void pool_report(struct pool *pool, enum mistake mistake, const char *call, const void *address,
                 size_t block_bytes) UNCHECKED_LOCKING {
    pool_unlock(pool);
    mistake_report(pool->store.lock.os, mistake, call, address, block_bytes);
}

void pool_report_stranger(struct pool *pool, enum mistake if_freed, const char *call, const void *address) {
    size_t size_bytes = 0;
    FOR_EACH_SHELF(pool) {
        shelf_lock(pool, shelf);
        const struct range *range = ranges_search(&shelf->ranges, address);
        size_bytes = range ? range->size_bytes : size_bytes;
        shelf_unlock(pool, shelf);
    }
    enum mistake mistake = size_bytes ? MISTAKE_INTERIOR_POINTER : source_diagnose(pool->head.heap, address);
    mistake_report(pool->store.lock.os, mistake == MISTAKE_DOUBLE_FREE ? if_freed : mistake, call, address,
                   size_bytes);
}
