/* Blocks that a pool takes singly from its heap. It lists them, to know them again and to release them. */
#pragma once

#include "allocator/pools/state.h"

/* `index` may be NO_CLASS. NULL if memory is short. A debugger allows only `asked_bytes` of the block. */
void *loose_alloc(struct pool *pool, size_t index, size_t asked_bytes, const char *call);

/* The entry of a block that is being freed. A mistake stops the program. `sgi_bytes` is the size that the
 * caller names, in an SGI pool. */
struct range *loose_require_live(struct pool *pool, const void *block, size_t sgi_bytes,
                                 enum mistake if_freed, const char *call) REQUIRES(pool->lock);
void loose_free(struct pool *pool, struct range *range, const char *call) RELEASES(pool->lock);
/* For a block of no class, to a size of no class. NULL leaves it whole. */
void *loose_resize(struct pool *pool, struct range *range, size_t size_bytes) RELEASES(pool->lock);
