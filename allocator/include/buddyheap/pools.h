/* Pools of headerless blocks, with inline fast paths. Errors and mistakes are as in buddyheap.h.
 *
 * A pool is shared between threads unless it, or its heap, is single-threaded. It ends with its heap.
 *
 * The inline paths leave these mistakes to a `checked` pool: a write to bytes 8 to 15 of a freed block, and
 * in an SGI pool a wrong size of up to 128 bytes or an interior pointer that is a multiple of 8. A checked
 * pool takes each block from its heap. Under ASan or Valgrind every pool is checked.
 */
#ifndef BUDDYHEAP_POOLS_H
#define BUDDYHEAP_POOLS_H

#include <buddyheap.h>
#include <buddyheap/pool_stacks.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Fixed-size pools */

typedef struct bh_pool bh_pool;

/* What a pool does when its `count` blocks are live. */
enum bh_when_empty { BH_EMPTY_GROW, BH_EMPTY_USE_HEAP, BH_EMPTY_FAIL };

#define BH_POOL_MAX_BYTES ((size_t)1 << 30)

/* A field that is zero has its default, but there must be a size. */
struct bh_pool_options {
    size_t size_bytes;
    size_t alignment; /* A power of two. The default is 16, and less than 8 gives 8. */
    size_t count;     /* So many blocks are allocated and faulted in at once, and stay. */
    enum bh_when_empty when_empty;
    /* With a count: how many threads have a cache set aside. The default is two for each processor, or 8. */
    unsigned thread_count;
    bool single_threaded; /* The caller sees to it that one thread at a time uses the pool. */
    bool checked;
};

BH_EXPORT BH_MUST_USE bh_pool *bh_pool_create(bh_heap *heap, const struct bh_pool_options *options);
/* Releases every block at once. No other thread may be in a call on the pool. NULL is ignored. */
BH_EXPORT void bh_pool_destroy(bh_pool *pool);
BH_MUST_USE static inline void *bh_pool_alloc(bh_pool *pool);
/* Ignores a NULL block, as the other frees do. */
static inline void bh_pool_free(bh_pool *pool, void *block);
/* Gives the heap the chunks in which no block is live or in another thread's cache. True if there was any. */
BH_EXPORT bool bh_pool_trim(bh_pool *pool);
/* What the pool has from its heap for blocks, live or free. */
BH_EXPORT size_t bh_pool_held_bytes(bh_pool *pool);
/* The first broken invariant as text, or NULL if the pool is sound. */
BH_EXPORT const char *bh_pool_check(bh_pool *pool);

/* Sets of fixed-size pools */

typedef struct bh_pool_set bh_pool_set;

#define BH_POOL_SET_MAX_COUNT 16

/* The pools may come in any order. They differ in size, rounded up to 8 bytes, and agree in `thread_count`,
 * `single_threaded` and `checked`. */
BH_EXPORT BH_MUST_USE bh_pool_set *bh_pool_set_create(bh_heap *heap, const struct bh_pool_options *pools,
                                                      size_t pool_count);
BH_EXPORT void bh_pool_set_destroy(bh_pool_set *set);
/* From the smallest pool that fits. If none does, from the heap, unless the largest is BH_EMPTY_FAIL. */
BH_MUST_USE static inline void *bh_pool_set_alloc(bh_pool_set *set, size_t size_bytes);
static inline void bh_pool_set_free(bh_pool_set *set, void *block);
BH_EXPORT bool bh_pool_set_trim(bh_pool_set *set);
BH_EXPORT size_t bh_pool_set_held_bytes(bh_pool_set *set);
BH_EXPORT const char *bh_pool_set_check(bh_pool_set *set);

/* The SGI pool: sizes in steps of 8 bytes, which the caller remembers */

typedef struct bh_sgi bh_sgi;

/* Larger requests go to the heap. */
#define BH_SGI_MAX_BYTES ((size_t)128)

struct bh_sgi_options {
    bool single_threaded;
    bool checked;
};

/* NULL options are all defaults. */
BH_EXPORT BH_MUST_USE bh_sgi *bh_sgi_create(bh_heap *heap, const struct bh_sgi_options *options);
BH_EXPORT void bh_sgi_destroy(bh_sgi *pool);
/* Aligned to 8 bytes, or to 16 if the size rounds up to a multiple of 16 or is above BH_SGI_MAX_BYTES. */
BH_MUST_USE static inline void *bh_sgi_alloc(bh_sgi *pool, size_t size_bytes);
static inline void bh_sgi_free(bh_sgi *pool, void *block, size_t size_bytes);
/* The same class gives the same pointer. As in realloc, a NULL block allocates, a new size of 0 frees, and a
 * failure leaves the block whole. */
BH_EXPORT BH_MUST_USE void *bh_sgi_realloc(bh_sgi *pool, void *block, size_t old_bytes, size_t new_bytes);
/* Releases every block, large ones too, and leaves the pool empty. No other thread may be in a call on it. */
BH_EXPORT void bh_sgi_release(bh_sgi *pool);
BH_EXPORT bool bh_sgi_trim(bh_sgi *pool);
BH_EXPORT size_t bh_sgi_held_bytes(bh_sgi *pool);
BH_EXPORT const char *bh_sgi_check(bh_sgi *pool);

/* The rest is private. */

BH_EXPORT void *bh_pool_alloc_slowly(bh_pool *pool);
BH_EXPORT void bh_pool_free_slowly(bh_pool *pool, void *block);
BH_EXPORT void *bh_pool_set_alloc_slowly(bh_pool_set *set, size_t size_bytes);
BH_EXPORT void bh_pool_set_free_slowly(bh_pool_set *set, void *block);
BH_EXPORT void *bh_sgi_alloc_slowly(bh_sgi *pool, size_t size_bytes);
BH_EXPORT void bh_sgi_free_slowly(bh_sgi *pool, void *block, size_t size_bytes);

BH_INLINE void *bh_pool_alloc(bh_pool *pool) {
    struct bh_front *front = bh_front_of(pool);
    void *block = bh_front_pop(front, bh_front_stack(front, 0));
    return BH_LIKELY(block) ? block : bh_pool_alloc_slowly(pool);
}

BH_INLINE void bh_pool_free(bh_pool *pool, void *block) {
    struct bh_front *front = bh_front_of(pool);
    if (!bh_front_push(front, bh_front_stack(front, 0), bh_front_chunk(front, block), block))
        bh_pool_free_slowly(pool, block);
}

BH_INLINE void *bh_pool_set_alloc(bh_pool_set *set, size_t size_bytes) {
    const struct bh_pool_head *head = bh_pool_head_of(set);
    struct bh_front *front = bh_front_of(set);
    void *block = BH_LIKELY(size_bytes - 1 < head->routed_bytes)
                      ? bh_front_pop(front, bh_front_stack(front, head->routes[(size_bytes - 1) / 8]))
                      : NULL;
    return BH_LIKELY(block) ? block : bh_pool_set_alloc_slowly(set, size_bytes);
}

BH_INLINE void bh_pool_set_free(bh_pool_set *set, void *block) {
    struct bh_front *front = bh_front_of(set);
    uintptr_t chunk = bh_front_chunk(front, block), index = chunk % BH_POOL_SET_MAX_COUNT;
    if (!bh_front_push(front, bh_front_stack(front, index), chunk - index, block))
        bh_pool_set_free_slowly(set, block);
}

BH_INLINE void *bh_sgi_alloc(bh_sgi *pool, size_t size_bytes) {
    struct bh_front *front = bh_front_of(pool);
    void *block = BH_LIKELY(size_bytes - 1 < BH_SGI_MAX_BYTES)
                      ? bh_front_pop(front, bh_front_sized_stack(front, size_bytes))
                      : NULL;
    return BH_LIKELY(block) ? block : bh_sgi_alloc_slowly(pool, size_bytes);
}

BH_INLINE void bh_sgi_free(bh_sgi *pool, void *block, size_t size_bytes) {
    struct bh_front *front = bh_front_of(pool);
    if (!BH_LIKELY(size_bytes - 1 < BH_SGI_MAX_BYTES) ||
        !bh_front_push(front, bh_front_sized_stack(front, size_bytes), bh_front_chunk(front, block), block))
        bh_sgi_free_slowly(pool, block, size_bytes);
}

#ifdef __cplusplus
}
#endif
#endif
