/* The state of a pool. A fixed-size pool has one class, a set has several, and an SGI pool has 16.
 *
 *   fronts.c  each thread's stacks, which the inline paths use without a lock
 *   store.c   the free blocks that threads share, and the chunks that blocks are cut from
 *   loose.c   blocks that come singly from the heap: large ones, fallbacks, and all of a checked pool's
 *
 * No lock of a pool is held with another, or in a call on the heap, whose handler may free into the pool.
 */
#pragma once

#include "allocator/free_list.h"
#include "allocator/pools/ranges.h"
#include "allocator/pools/source.h"

#include <buddyheap/pool_stacks.h>
#include <buddyheap/pools.h>

enum {
    CLASS_MAX_COUNT = BH_POOL_SET_MAX_COUNT,
    NO_CLASS = CLASS_MAX_COUNT,
    /* Sizes are multiples of this, and so are the addresses of blocks. */
    STEP_BYTES = 8,
    /* Threads list loose blocks on different shelves, so that few meet on a lock. */
    LOOSE_SHELF_COUNT = 8,
};

/* Part of a chunk that has not been cut into blocks. */
struct uncut {
    char *next, *end;
};

/* Where full stacks leave blocks for empty ones. Unlike the list, it is used without touching them. */
struct pile {
    void **blocks;
    size_t count, capacity;
};

struct pool_class {
    size_t size_bytes, stride_bytes, alignment, count;
    enum bh_when_empty when_empty;
    uint64_t multiplier, bound; /* See struct bh_stack. */
    /* A whole chunk's blocks come after a lead, so that the heap never takes the first for one of its own. */
    size_t lead_bytes, chunk_bytes;
    size_t reserved_stack_count; /* The capacity of its stack in a preallocated front. */
    size_t max_stack_count;
    atomic_bool is_elastic; /* It has outgrown its count, if any, so using it may call on the heap. */

    /* Guarded by the pool's lock. */
    struct pile pile;
    void *list;
    size_t listed_count;
    size_t reserved_count; /* The count, and as many as the preallocated stacks can hide. */
    size_t checked_count;  /* Live blocks, in a checked pool. */
    struct uncut uncut;    /* In an SGI pool, the first class's serves all. */
};

/* Ranges with a lock. Their sizes add up to held_bytes. */
struct shelf {
    _Alignas(64) struct lock lock; /* Unused unless the pool is shared. */
    struct ranges ranges;
    size_t held_bytes;
};

struct pool {
    struct bh_pool_head head;
    uint64_t secret;
    size_t class_count;
    bool is_sgi, is_shared, is_checked;
    struct pool *previous, *next; /* In threads.c's list, if it is shared. */

    struct shelf loose[LOOSE_SHELF_COUNT];

    struct shelf store; /* The chunks. Its lock is the pool's: it also guards the rest, and head.fronts. */
    struct front *spare_fronts;
    size_t owned_front_count;
    size_t listed_since_trim_count;
    struct pool_class classes[];
};

INLINE void shelf_lock(const struct pool *pool, struct shelf *shelf) ACQUIRES(shelf->lock) UNCHECKED_LOCKING {
    if (pool->is_shared)
        lock_acquire(&shelf->lock);
}

INLINE void shelf_unlock(const struct pool *pool, struct shelf *shelf)
    RELEASES(shelf->lock) UNCHECKED_LOCKING {
    if (pool->is_shared)
        lock_release(&shelf->lock);
}

INLINE void pool_lock(struct pool *pool) ACQUIRES(pool->store.lock) UNCHECKED_LOCKING {
    shelf_lock(pool, &pool->store);
}

INLINE void pool_unlock(struct pool *pool) RELEASES(pool->store.lock) UNCHECKED_LOCKING {
    shelf_unlock(pool, &pool->store);
}

#define FOR_EACH_SHELF(pool)                                                                                 \
    for (struct shelf *shelf = &(pool)->store; shelf; shelf = next_shelf(pool, shelf))

INLINE struct shelf *next_shelf(struct pool *pool, struct shelf *shelf) {
    return shelf == &pool->store                         ? pool->loose
           : shelf + 1 < pool->loose + LOOSE_SHELF_COUNT ? shelf + 1
                                                         : NULL;
}

/* Promises an entry, and returns with the lock held either way. False if the table is full and memory is
 * short. */
bool shelf_lock_with_room(struct pool *pool, struct shelf *shelf, const char *call) ACQUIRES(shelf->lock);

/* Fills an entry that has been promised. See ranges_claim(). */
INLINE void shelf_put(struct shelf *shelf, struct range range, uintptr_t word) REQUIRES(shelf->lock) {
    *ranges_claim(&shelf->ranges, range.start, word) = range;
    shelf->held_bytes += range.size_bytes;
}

/* Its entry stays promised. */
INLINE struct range shelf_take(struct shelf *shelf, struct range *entry) REQUIRES(shelf->lock) {
    struct range range = *entry;
    ranges_remove(&shelf->ranges, entry);
    shelf->held_bytes -= range.size_bytes;
    return range;
}

/* Gives the heap all that is on it. No other thread is in a call on the pool. */
void shelf_release(struct pool *pool, struct shelf *shelf, const char *call);
const char *shelf_check(struct pool *pool, struct shelf *shelf);

/* Releases the lock first, so that a handler of SIGABRT can use the pool. */
COLD _Noreturn void pool_report(struct pool *pool, enum mistake mistake, const char *call,
                                const void *address, size_t block_bytes) REQUIRES(pool->store.lock);
/* For an address that is in no chunk and is the start of no loose block. */
COLD _Noreturn void pool_report_stranger(struct pool *pool, enum mistake if_freed, const char *call,
                                         const void *address);
