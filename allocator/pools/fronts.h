/* Threads' fronts of a pool: see buddyheap/pool_stacks.h.
 *
 * Only its owner touches a front. Apart from one push or pop, it does so under the pool's lock, so the child
 * of a fork finds every front whole. A stack starts with no room, and doubles as its use earns.
 */
#pragma once

#include "allocator/pools/state.h"

/* The front of every thread that has none. */
extern struct bh_front *const closed_front;

/* Adds a spare front, with the preallocated stacks if `is_reserved`. False if memory is short. */
bool fronts_add_spare(struct pool *pool, bool is_reserved, const char *call);
/* Gives the thread in `slot` a front, if one is spare or the pool may allocate. Otherwise closed_front. */
struct bh_front *fronts_attach(struct pool *pool, size_t slot, const char *call);
/* For a thread that is gone. With a NULL `call` it may have stopped anywhere, and no block is a mistake. */
void fronts_detach(struct pool *pool, size_t slot, const char *call) REQUIRES(pool->store.lock);
void fronts_destroy(struct pool *pool, const char *call);

/* Takes a block when the stack has none to give, and refills the stack. NULL if the store has none either. */
void *front_refill(struct pool *pool, struct bh_front *front, size_t index, const char *call);
/* Frees a block that has been checked, making room if need be. */
void front_push(struct pool *pool, struct bh_front *front, size_t index, void *block, const char *call);
/* Lists all its blocks. */
void front_flush(struct pool *pool, struct bh_front *front, const char *call) REQUIRES(pool->store.lock);
/* Forgets all its blocks. */
void front_clear(const struct pool *pool, struct bh_front *front) REQUIRES(pool->store.lock);
/* Flushes it, and gives back the stacks that were not preallocated. */
void front_shrink(struct pool *pool, struct bh_front *front, const char *call);
/* Shows it the present table of chunks. */
void front_update(const struct pool *pool, struct bh_front *front) REQUIRES(pool->store.lock);
/* The class of a block that is plainly live in a whole chunk, or NO_CLASS. Takes no lock. */
size_t front_find_class(const struct pool *pool, struct bh_front *front, const void *block, size_t sgi_index);

const char *front_check(struct pool *pool, struct bh_front *front) REQUIRES(pool->store.lock);
