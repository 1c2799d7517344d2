/* The complete operations on a pool of any kind. Those that give a pointer set errno when they fail. */
#pragma once

#include "allocator/pools/state.h"

/* The options are valid, and in order of size. */
struct pool *pool_create(struct bh_heap *heap, const struct bh_pool_options *options, size_t class_count,
                         bool is_sgi, const char *call);
/* Ignores NULL. */
void pool_destroy(struct pool *pool, const char *call);
/* Empties a pool with no count. No other thread is in a call on it. */
void pool_release(struct pool *pool, const char *call);

/* `index` is the class that `asked_bytes` belongs to, or NO_CLASS. */
void *pool_alloc(struct pool *pool, size_t index, size_t asked_bytes, const char *call);
/* Ignores NULL. `sgi_bytes` is the size that the caller names, in an SGI pool. */
void pool_free(struct pool *pool, void *block, size_t sgi_bytes, const char *call);
void *pool_realloc_sgi(struct pool *pool, void *block, size_t old_bytes, size_t new_bytes, const char *call);

bool pool_trim(struct pool *pool, const char *call);
size_t pool_held_bytes(struct pool *pool);
const char *pool_check(struct pool *pool);

INLINE size_t sgi_index_of(size_t size_bytes) {
    return size_bytes > BH_SGI_MAX_BYTES ? NO_CLASS : excess(size_bytes, 1) / STEP_BYTES;
}
