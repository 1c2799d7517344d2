/* The complete operations on an instance: every size, every check, and what to do when memory is short.
 *
 * An interface tries cache.h's fast path and falls back on these. None of them touches errno.
 */
#pragma once

#include "allocator/instance.h"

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
    bool is_growing; /* The block replaces one that it outgrew. */
    bool is_exact;   /* Whole pages, never more than the size needs. */
};

/* NULL only after the caches have been emptied and the out-of-memory handler has given up. */
void *request_alloc(const struct caller *caller, struct request request);

/* In the rest, `block` is not NULL, and a mistake stops the program. */
void request_free(const struct caller *caller, void *block);
/* `alignment` is 0 for a block that was not asked to have one. */
void request_free_sized(const struct caller *caller, void *block, size_t size_bytes, size_t alignment);
/* `size_bytes` is not 0. NULL leaves the block whole. */
void *request_realloc(const struct caller *caller, void *block, size_t size_bytes);
size_t request_usable_size(const struct caller *caller, const void *block);

/* The usable size that a plain request would get; 0 if it is too large for any block. */
size_t request_good_size(const struct instance *instance, size_t size_bytes);
