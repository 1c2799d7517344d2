/* The part of a pool that threads share: a pile and a free list for each class, and the chunks.
 *
 * A whole chunk is aligned to its table's granule, 1 << shift, so the inline paths find it with one probe.
 * When memory is short a chunk may be smaller and unaligned, and its blocks are then freed on the slow path.
 *
 * Invariants, all verified by store_check():
 *  - Each list has as many blocks as it says, all tagged and all at a block's place in a chunk.
 *  - So are those on a pile, and they are tagged as for a stack.
 */
#pragma once

#include "allocator/pools/state.h"

/* Takes up to `wanted_count` blocks, tagged as for a stack, from the pile, the list or uncut memory.
 * The last is to be used first. Those from the pile have not been checked. */
size_t store_take(struct pool *pool, size_t index, void **blocks, size_t wanted_count, const char *call)
    REQUIRES(pool->store.lock);
void store_give(struct pool *pool, size_t index, void *block) REQUIRES(pool->store.lock);
/* Takes in blocks from a stack, unless the pile has no room for them. */
bool store_pile_up(struct pool *pool, size_t index, void *const *blocks, size_t count)
    REQUIRES(pool->store.lock);
/* Only ever enlarges it, except to 0, which lists its blocks. False if memory is short. */
bool store_resize_pile(struct pool *pool, size_t index, size_t capacity, const char *call);
/* In an SGI pool, makes a free block of a larger class the uncut memory. False if there is none. */
bool store_borrow(struct pool *pool, size_t index, const char *call) REQUIRES(pool->store.lock);

/* Adds a chunk, or as much of one as can be had. False if not even one block can. */
bool store_grow(struct pool *pool, size_t index, bool is_reserved, const char *call);
/* Lists a class's reserved_count blocks, and faults them in. */
bool store_reserve(struct pool *pool, size_t index, const char *call);

/* The chunk of a block that is being freed, or NULL if it is in none. A mistake stops the program.
 * `sgi_index` is the class that the caller names, in an SGI pool. */
const struct range *store_require_live(struct pool *pool, const void *block, size_t sgi_index,
                                       enum mistake if_freed, const char *call) REQUIRES(pool->store.lock);

/* Gives back the chunks that are wholly listed or uncut. Unless `is_urgent`, only if enough has been listed
 * since the last time to pay for the search. True if there was any. */
bool store_trim(struct pool *pool, bool is_urgent, const char *call);
/* Forgets every free block, before the chunks are released. */
void store_clear(struct pool *pool) REQUIRES(pool->store.lock);

INLINE bool is_tagged_for_stack(const struct pool *pool, const void *block) {
    return ((const struct short_block *)block)->word == free_block_key(block, pool->secret);
}

/* Lists a block from a stack or a pile. With a NULL `call`, one that has been written to is only dropped. */
void store_give_stacked(struct pool *pool, size_t index, void *block, const char *call)
    REQUIRES(pool->store.lock);

const char *store_check(struct pool *pool) REQUIRES(pool->store.lock);
/* Whether a block of this class may lie at `block`. */
bool store_has(const struct pool *pool, size_t index, const void *block) REQUIRES(pool->store.lock);
