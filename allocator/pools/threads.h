/* Threads' slots, and the list of shared pools that a thread's end and a fork go through.
 *
 * Lock order: the list's, and then a pool's. Neither is held in a call on a heap.
 */
#pragma once

#include "allocator/pools/state.h"

/* For shared pools. False if the process's hooks cannot be set up. */
bool threads_add_pool(struct pool *pool);
void threads_remove_pool(struct pool *pool);

/* Gives the calling thread a slot if it has none. 0 if all are taken, or the thread is ending. */
size_t threads_own_slot(void);
