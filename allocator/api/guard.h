/* How a heap hands out blocks under a debugger: with a forbidden gap after each, and freed ones held back.
 *
 * Such a heap has no caches, so the layers below never touch a block's memory. What is known of each block
 * is kept in memory from the debugger's own malloc.
 */
#pragma once

#include "allocator/request.h"

struct guard {
    struct instance *instance; /* NULL in a heap that is not guarded. */
    struct lock lock;          /* Guards the rest, and comes before the instance's locks. */
    void *records;             /* A tsearch() tree, of the live blocks and the held ones. */
    struct record *oldest_held, *newest_held;
    size_t held_bytes;
    atomic_uint shortage_count; /* Requests that are short of memory. While there are any, no more is held. */
};

/* Makes a copy of the real os tell the debugger of its mappings. */
void guard_wrap_os(struct os *os, struct os *real_os);
void guard_init(struct guard *guard, struct instance *instance);
void guard_destroy(struct guard *guard);

/* As in request.h. Exact requests get no gap. */
void *guard_alloc(struct guard *guard, const struct caller *caller, struct request request);
void guard_free(struct guard *guard, const struct caller *caller, void *block);
/* Forbids a live block beyond `size_bytes`, which is at most its size. */
void guard_shrink(struct guard *guard, void *block, size_t size_bytes);
/* The size that was asked for. `if_freed` is the mistake of passing a freed block. */
size_t guard_size(struct guard *guard, const struct caller *caller, const void *block, enum mistake if_freed);
/* The same for any address, or NOT_FOUND. */
size_t guard_find_size(struct guard *guard, const void *block);

/* Frees the held blocks at last. */
void guard_release_held(struct guard *guard);
