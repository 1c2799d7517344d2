/* The complete operations on an instance: every size, every check, and what to do when memory is short.
 *
 * An interface tries cache.h's fast path and falls back on these. None of them touches errno.
 */
#pragma once

#include "allocator/instance.h"

/* Copying less than this costs less than taking the lock to resize a block. */
#define RESIZE_MIN_BYTES (16 * KIB)

struct caller {
    struct instance *instance;
    struct cache *cache; /* The calling thread's, or NULL. */
    const char *call;    /* For messages. */
    const void *site;    /* The return address; see lane.h. */
};

struct request {
    size_t size_bytes;
    size_t alignment; /* A power of two. */
    bool zeroed;
    bool is_growing;  /* The block replaces one that it outgrew. */
    bool is_exact;    /* Whole pages, never more than the size needs. */
    bool is_optional; /* The caller has other ways: fail at once, with no draining and no handler. */
};

/* NULL only after the caches have been emptied and the out-of-memory handler has given up. */
void *request_alloc(const struct caller *caller, struct request request);

/* Whether the handler asks for another try. False if there is none, or this thread is in one already. */
bool request_call_oom_handler(const struct caller *caller, size_t size_bytes);

/* In the rest, `block` is not NULL, and a mistake stops the program. */
void request_free(const struct caller *caller, void *block);
/* `alignment` is 0 for a block that was not asked to have one. */
void request_free_sized(const struct caller *caller, void *block, size_t size_bytes, size_t alignment);
/* `size_bytes` is not 0. NULL leaves the block whole. */
void *request_realloc(const struct caller *caller, void *block, size_t size_bytes);
size_t request_usable_size(const struct caller *caller, const void *block);

/* The usual realloc, within the thread's cache. NULL leaves everything to request_realloc(). If the cache has
 * no room for the old block, that is left in `*unfreed`. */
INLINE void *request_try_realloc(struct cache *cache, void *block, size_t size_bytes, const void *site,
                                 void **unfreed) {
    size_t bin;
    if (UNLIKELY(size_bytes - 1 >= FIT_MAX_BYTES || !cache_recognise(cache, block, &bin) ||
                 bin >= FIRST_PAGE_BIN || free_block_is_tagged(block, cache->secret)))
        return NULL;
    if (bin_for(size_bytes) == bin)
        return block;
    size_t copied_bytes = min_size(size_bytes, bin_bytes((unsigned)bin));
    void *moved = copied_bytes < RESIZE_MIN_BYTES ? cache_try_alloc(cache, size_bytes, site) : NULL;
    if (UNLIKELY(!moved))
        return NULL;
    moved = __builtin_memcpy(moved, block, copied_bytes);
    if (UNLIKELY(!cache_try_free_bin(cache, (unsigned)bin, block)))
        *unfreed = block;
    return moved;
}

/* The usable size that a plain request would get; 0 if it is too large for any block. */
size_t request_good_size(const struct instance *instance, size_t size_bytes);
