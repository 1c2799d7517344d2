/* The three kinds of pool in buddyheap/pools.h, each a struct pool. */
#include "allocator/pools/pool.h"

static bool are_valid(const struct bh_pool_options *options) {
    return options->size_bytes && options->size_bytes <= BH_POOL_MAX_BYTES &&
           (!options->alignment || is_power_of_two(options->alignment)) &&
           options->alignment <= BH_POOL_MAX_BYTES && (unsigned)options->when_empty <= BH_EMPTY_FAIL &&
           (options->count || options->when_empty == BH_EMPTY_GROW);
}

static bool go_together(const struct bh_pool_options *a, const struct bh_pool_options *b) {
    return round_up(a->size_bytes, STEP_BYTES) != round_up(b->size_bytes, STEP_BYTES) &&
           a->thread_count == b->thread_count && a->single_threaded == b->single_threaded &&
           a->checked == b->checked;
}

bh_pool *bh_pool_create(bh_heap *heap, const struct bh_pool_options *options) {
    return options && are_valid(options) ? (bh_pool *)pool_create(heap, options, 1, false, __func__)
                                         : fail_with(EINVAL);
}

void *bh_pool_alloc_slowly(bh_pool *pool) {
    return pool_alloc((struct pool *)pool, 0, bh_pool_head_of(pool)->largest_bytes, "bh_pool_alloc");
}

void bh_pool_free_slowly(bh_pool *pool, void *block) {
    pool_free((struct pool *)pool, block, 0, "bh_pool_free");
}

bh_pool_set *bh_pool_set_create(bh_heap *heap, const struct bh_pool_options *pools, size_t pool_count) {
    if (!pools || !pool_count || pool_count > BH_POOL_SET_MAX_COUNT)
        return fail_with(EINVAL);
    struct bh_pool_options sorted[BH_POOL_SET_MAX_COUNT];
    for (size_t i = 0; i < pool_count; i++) {
        if (!are_valid(&pools[i]))
            return fail_with(EINVAL);
        size_t smaller_count = 0;
        for (size_t other = 0; other < pool_count; other++) {
            if (other != i && !go_together(&pools[i], &pools[other]))
                return fail_with(EINVAL);
            smaller_count += pools[other].size_bytes < pools[i].size_bytes;
        }
        sorted[smaller_count] = pools[i];
    }
    return (bh_pool_set *)pool_create(heap, sorted, pool_count, false, __func__);
}

void *bh_pool_set_alloc_slowly(bh_pool_set *set, size_t size_bytes) {
    struct pool *pool = (struct pool *)set;
    size_t index = 0;
    for (size_t i = 0; i < pool->class_count; i++)
        index += pool->classes[i].size_bytes < size_bytes;
    if (index == pool->class_count)
        index = NO_CLASS;
    struct bh_front *front = bh_front_of(set);
    void *block = index == NO_CLASS ? NULL : bh_front_pop(front, bh_front_stack(front, index));
    return block ? block : pool_alloc(pool, index, size_bytes, "bh_pool_set_alloc");
}

void bh_pool_set_free_slowly(bh_pool_set *set, void *block) {
    pool_free((struct pool *)set, block, 0, "bh_pool_set_free");
}

bh_sgi *bh_sgi_create(bh_heap *heap, const struct bh_sgi_options *options) {
    _Static_assert(BH_SGI_MAX_BYTES == CLASS_MAX_COUNT * STEP_BYTES, "a class for each step");
    struct bh_pool_options classes[CLASS_MAX_COUNT];
    for (size_t index = 0; index < CLASS_MAX_COUNT; index++)
        classes[index] = (struct bh_pool_options){.size_bytes = (index + 1) * STEP_BYTES,
                                                  .alignment = index % 2 ? MIN_ALIGNMENT : STEP_BYTES,
                                                  .single_threaded = options && options->single_threaded,
                                                  .checked = options && options->checked};
    return (bh_sgi *)pool_create(heap, classes, CLASS_MAX_COUNT, true, __func__);
}

void *bh_sgi_alloc_slowly(bh_sgi *pool, size_t size_bytes) {
    return pool_alloc((struct pool *)pool, sgi_index_of(size_bytes), size_bytes, "bh_sgi_alloc");
}

void bh_sgi_free_slowly(bh_sgi *pool, void *block, size_t size_bytes) {
    pool_free((struct pool *)pool, block, size_bytes, "bh_sgi_free");
}

void *bh_sgi_realloc(bh_sgi *pool, void *block, size_t old_bytes, size_t new_bytes) {
    return pool_realloc_sgi((struct pool *)pool, block, old_bytes, new_bytes, __func__);
}

void bh_sgi_release(bh_sgi *pool) {
    pool_release((struct pool *)pool, __func__);
}

#define DEFINE_UPKEEP(kind)                                                                                  \
    void kind##_destroy(struct kind *pool) {                                                                 \
        pool_destroy((struct pool *)pool, __func__);                                                         \
    }                                                                                                        \
    bool kind##_trim(struct kind *pool) {                                                                    \
        return pool_trim((struct pool *)pool, __func__);                                                     \
    }                                                                                                        \
    size_t kind##_held_bytes(struct kind *pool) {                                                            \
        return pool_held_bytes((struct pool *)pool);                                                         \
    }                                                                                                        \
    const char *kind##_check(struct kind *pool) {                                                            \
        return pool_check((struct pool *)pool);                                                              \
    }

DEFINE_UPKEEP(bh_pool)
DEFINE_UPKEEP(bh_pool_set)
DEFINE_UPKEEP(bh_sgi)
