/* The state of a pool. A fixed-size pool has one class, a set has several, and an SGI pool has 16.
 *
 *   fronts.c  each thread's stacks, which the inline paths use without a lock
 *   store.c   the free lists that threads share, and the chunks that blocks are cut from
 *   loose.c   blocks that come singly from the heap: large ones, fallbacks, and all of a checked pool's
 *
 * The pool's lock is never held in a call on the heap, whose handler may free into the pool.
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
};

/* Part of a chunk that has not been cut into blocks. */
struct uncut {
    char *next, *end;
};

struct pool_class {
    size_t size_bytes, stride_bytes, alignment, count;
    enum bh_when_empty when_empty;
    uint64_t multiplier, bound; /* See struct bh_stack. */
    size_t chunk_bytes;
    size_t reserved_stack_count; /* The capacity of its stack in a preallocated front. */
    size_t max_stack_count;
    atomic_bool is_elastic; /* It has outgrown its count, if any, so using it may call on the heap. */

    /* Guarded by the pool's lock. */
    void *list;
    size_t listed_count;
    size_t reserved_count; /* The count, and as many as the preallocated stacks can hide. */
    size_t checked_count;  /* Live blocks, in a checked pool. */
    struct uncut uncut;    /* In an SGI pool, the first class's serves all. */
};

struct pool {
    struct bh_pool_head head;
    uint64_t secret;
    size_t class_count;
    bool is_sgi, is_shared, is_checked;
    struct pool *previous, *next; /* In threads.c's list, if it is shared. */

    _Alignas(64) struct lock lock; /* Guards the rest, and changes to head.fronts. Unused unless shared. */
    struct ranges chunks, loose;
    struct bh_front *spare_fronts;
    size_t owned_front_count;
    size_t held_bytes;
    size_t listed_since_trim_count;
    struct pool_class classes[];
};

INLINE void pool_lock(struct pool *pool) ACQUIRES(pool->lock) UNCHECKED_LOCKING {
    if (pool->is_shared)
        lock_acquire(&pool->lock);
}

INLINE void pool_unlock(struct pool *pool) RELEASES(pool->lock) UNCHECKED_LOCKING {
    if (pool->is_shared)
        lock_release(&pool->lock);
}

/* Promises an entry in one of the pool's two tables, and returns with the lock held either way. False if the
 * table is full and memory is short. */
bool pool_lock_with_room(struct pool *pool, struct ranges *ranges, const char *call) ACQUIRES(pool->lock);
/* Gives the heap all that a table lists. No other thread is in a call on the pool. */
void pool_release_ranges(struct pool *pool, struct ranges *ranges, const char *call);

/* Both release the lock, so that a handler of SIGABRT can use the pool. */
COLD _Noreturn void pool_report(struct pool *pool, enum mistake mistake, const char *call,
                                const void *address, size_t block_bytes) REQUIRES(pool->lock);
/* For an address that is in no chunk and is the start of no loose block. */
COLD _Noreturn void pool_report_stranger(struct pool *pool, enum mistake if_freed, const char *call,
                                         const void *address) REQUIRES(pool->lock);
