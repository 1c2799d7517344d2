#include "tests/pools/fixture.h"

#define OPTIONS(...) (&(struct bh_pool_options){__VA_ARGS__})
#define FOR_EACH_MODE for (unsigned mode = 0; mode < 4; mode++)
#define MODE(mode) .single_threaded = (mode)&1, .checked = (mode)&2

static void *blocks[200000];

static size_t take(bh_pool *pool, size_t size_bytes, size_t wanted_count) {
    size_t count = 0;
    while (count < wanted_count && (blocks[count] = stamp(bh_pool_alloc(pool), size_bytes)))
        count++;
    return count;
}

static void give(bh_pool *pool, size_t size_bytes, size_t count) {
    bool are_whole = true;
    for (size_t i = 0; i < count; i++) {
        are_whole &= is_stamped(blocks[i], size_bytes);
        bh_pool_free(pool, blocks[i]);
    }
    CU_ASSERT(are_whole);
    CU_ASSERT_PTR_NULL(bh_pool_check(pool));
}

TEST(pool_gives_aligned_blocks_of_any_size) {
    static const size_t shapes[][2] = {{1, 0},     {8, 8},       {3, 1},      {24, 8},
                                       {24, 0},    {100, 64},    {4096, 0},   {5000, 4096},
                                       {70000, 0}, {1, 2 * MIB}, {MIB + 1, 0}};
    bh_heap *heap = open_heap(0);
    for (size_t i = 0; i < ARRAY_COUNT(shapes); i++)
        FOR_EACH_MODE {
            size_t size_bytes = shapes[i][0], alignment = shapes[i][1],
                   count = size_bytes > 100 || alignment > 64 ? 10 : 9000;
            bh_pool *pool = bh_pool_create(heap, OPTIONS(size_bytes, alignment, MODE(mode)));
            CU_ASSERT_EQUAL(take(pool, size_bytes, count), count);
            uintptr_t bits = 0;
            for (size_t j = 0; j < count; j++)
                bits |= (uintptr_t)blocks[j];
            CU_ASSERT_EQUAL(bits % (alignment ? alignment : 16), 0);
            give(pool, size_bytes, count / 2);
            bh_pool_free(pool, NULL);
            bh_pool_destroy(pool);
        }
    close_heap(heap);
}

TEST(pool_refuses_wrong_options) {
    ASSERT_FAILS(bh_pool_create(NULL, NULL), NULL, EINVAL);
    ASSERT_FAILS(bh_pool_create(NULL, OPTIONS(0)), NULL, EINVAL);
    ASSERT_FAILS(bh_pool_create(NULL, OPTIONS(.size_bytes = BH_POOL_MAX_BYTES + 1)), NULL, EINVAL);
    ASSERT_FAILS(bh_pool_create(NULL, OPTIONS(8, .alignment = 24)), NULL, EINVAL);
    ASSERT_FAILS(bh_pool_create(NULL, OPTIONS(8, .alignment = 2 * BH_POOL_MAX_BYTES)), NULL, EINVAL);
    ASSERT_FAILS(bh_pool_create(NULL, OPTIONS(8, .count = 1, .when_empty = 3)), NULL, EINVAL);
    ASSERT_FAILS(bh_pool_create(NULL, OPTIONS(8, .when_empty = BH_EMPTY_FAIL)), NULL, EINVAL);
    ASSERT_FAILS(bh_pool_create(NULL, OPTIONS(64, .count = SIZE_MAX)), NULL, ENOMEM);
    ASSERT_FAILS(bh_pool_create(NULL, OPTIONS(64, .count = (size_t)1 << 40)), NULL, ENOMEM);
    bh_pool_destroy(NULL);
}

TEST(pool_that_may_fail_gives_exactly_its_count) {
    bh_heap *heap = open_heap(0);
    for (size_t count = 1; count < 20000; count = count * 7 + 3)
        FOR_EACH_MODE {
            bh_pool *pool = bh_pool_create(heap, OPTIONS(40, 0, count, BH_EMPTY_FAIL, MODE(mode)));
            for (int round = 0; round < 2; round++) {
                CU_ASSERT_EQUAL(take(pool, 40, count + 1), count);
                ASSERT_FAILS(bh_pool_alloc(pool), NULL, ENOMEM);
                give(pool, 40, count);
                CU_ASSERT_FALSE(bh_pool_trim(pool));
            }
            bh_pool_destroy(pool);
        }
    close_heap(heap);
}

TEST(preallocated_pool_is_resident_and_leaves_its_heap_alone) {
    enum { COUNT = 30000 };
    for (unsigned mode = 0; mode < 6; mode++) {
        bh_heap *heap = open_heap(0);
        bh_pool *pool = bh_pool_create(heap, OPTIONS(200, 0, COUNT, mode / 2, .single_threaded = mode % 2));
        CU_ASSERT(fake_os_resident_bytes(&fake) >= (size_t)200 * COUNT);
        size_t call_count = fake.call_count, block_count = live_block_count(heap);
        for (int round = 0; round < 3; round++) {
            CU_ASSERT_EQUAL(take(pool, 200, COUNT), COUNT);
            give(pool, 200, COUNT);
        }
        CU_ASSERT_EQUAL(fake.call_count, call_count);
        CU_ASSERT_EQUAL(live_block_count(heap), block_count);
        bh_pool_destroy(pool);
        close_heap(heap);
    }
}

TEST(pool_past_its_count_grows_or_uses_the_heap) {
    bh_heap *heap = open_heap(0);
    for (enum bh_when_empty policy = BH_EMPTY_GROW; policy <= BH_EMPTY_USE_HEAP; policy++) {
        bh_pool *pool = bh_pool_create(heap, OPTIONS(192, 64, 1000, .when_empty = policy));
        size_t reserved_bytes = bh_pool_held_bytes(pool);
        CU_ASSERT_EQUAL(take(pool, 192, 5000), 5000);
        CU_ASSERT_EQUAL((uintptr_t)blocks[4999] % 64, 0);
        give(pool, 192, 5000);
        CU_ASSERT_EQUAL(bh_pool_held_bytes(pool) > reserved_bytes, policy == BH_EMPTY_GROW);
        CU_ASSERT_EQUAL(bh_pool_trim(pool), policy == BH_EMPTY_GROW);
        CU_ASSERT_EQUAL(bh_pool_held_bytes(pool), reserved_bytes);
        CU_ASSERT_EQUAL(take(pool, 192, 3000), 3000);
        bh_pool_destroy(pool);
    }
    close_heap(heap);
}

TEST(pool_has_no_headers_and_trims_around_live_blocks) {
    bh_heap *heap = open_heap(0);
    bh_pool *pool = bh_pool_create(heap, OPTIONS(24, .alignment = 8));
    size_t count = take(pool, 24, ARRAY_COUNT(blocks)), full_bytes = bh_pool_held_bytes(pool);
    CU_ASSERT(full_bytes < 24 * count * 105 / 100);
    give(pool, 24, count - 1);
    CU_ASSERT(bh_pool_trim(pool));
    CU_ASSERT(bh_pool_held_bytes(pool) < full_bytes / 20);
    blocks[0] = blocks[count - 1];
    give(pool, 24, 1);
    CU_ASSERT(bh_pool_trim(pool));
    CU_ASSERT_EQUAL(bh_pool_held_bytes(pool), 0);
    bh_pool_destroy(pool);
    close_heap(heap);
}

TEST(pool_fills_a_callers_memory) {
    static char memory[2 * BH_HEAP_MIN_BYTES];
    bh_heap *heap =
        open_heap_with((struct bh_heap_options){.memory = memory + 1, .memory_bytes = sizeof memory - 1});
    bh_pool *pool = bh_pool_create(heap, OPTIONS(.size_bytes = 48));
    for (int round = 0; round < 2; round++) {
        size_t count = take(pool, 48, SIZE_MAX);
        CU_ASSERT(count * 48 > sizeof memory / 2);
        give(pool, 48, count);
    }
    CU_ASSERT_EQUAL(fake.call_count, 0);
    bh_pool_destroy(pool);
    close_heap(heap);
}

static struct {
    bh_pool *pool;
    size_t oldest, newest;
} queue;

static bool evict_oldest(size_t size_bytes, void *context) {
    (void)size_bytes, (void)context;
    if (queue.oldest == queue.newest)
        return false;
    bh_pool_free(queue.pool, blocks[queue.oldest++]);
    return true;
}

TEST(handler_that_frees_into_the_pool_evicts_no_more_than_it_must) {
    bh_heap *heap = open_heap_with((struct bh_heap_options){.limit_bytes = MIB, .oom_handler = evict_oldest});
    queue.pool = bh_pool_create(heap, OPTIONS(.size_bytes = 256));
    size_t most_count = 0;
    while (queue.newest < 6000 && (blocks[queue.newest] = bh_pool_alloc(queue.pool)))
        most_count = max_size(most_count, ++queue.newest - queue.oldest);
    CU_ASSERT(queue.newest == 6000 && queue.oldest > 0);
    CU_ASSERT_EQUAL(queue.newest - queue.oldest, most_count);
    CU_ASSERT(most_count * 256 > MIB * 3 / 4);
    bh_pool_destroy(queue.pool);
    close_heap(heap);
}

TEST(freeing_keeps_errno_when_memory_is_out) {
    bh_heap *heap = open_heap(256 * KIB);
    bh_pool *pool = bh_pool_create(heap, OPTIONS(64, .single_threaded = true));
    size_t count = take(pool, 64, SIZE_MAX);
    void *filling = fill_heap(heap);
    errno = EDOM;
    for (size_t i = 0; i < count; i++)
        bh_pool_free(pool, blocks[i]);
    CU_ASSERT_EQUAL(errno, EDOM);
    unfill_heap(heap, filling);
    bh_pool_destroy(pool);
    close_heap(heap);
}

TEST(live_block_that_looks_free_is_not_a_mistake) {
    bh_heap *heap = open_heap(0);
    bh_pool *pool = bh_pool_create(heap, OPTIONS(8, .alignment = 8));
    uint64_t *block = bh_pool_alloc(pool);
    for (uint64_t top = 0; top <= UINT16_MAX; top++) {
        *block = top << 48 | 0x1234;
        bh_pool_free(pool, block);
        block = bh_pool_alloc(pool);
    }
    CU_ASSERT_PTR_NULL(bh_pool_check(pool));
    bh_pool_destroy(pool);
    close_heap(heap);
}

static bool use_pools(bh_heap *heap) {
    bool has_passed = true;
    for (unsigned mode = 0; mode < 4; mode++) {
        bh_pool *pool = bh_pool_create(
            heap, OPTIONS(300, 0, 200, mode % 2, .checked = mode == 3, .single_threaded = mode == 2));
        size_t count = pool ? take(pool, 300, 600) : 0;
        CU_ASSERT(count == 600 || errno == ENOMEM);
        has_passed &= count == 600;
        if (pool)
            give(pool, 300, count);
        bh_pool_destroy(pool);
    }
    return has_passed;
}

TEST(pool_survives_each_failure) {
    sweep_failures(use_pools);
}

TEST(set_routes_by_size_and_finds_the_owner) {
    bh_heap *heap = open_heap(0);
    FOR_EACH_MODE {
        struct bh_pool_options pools[] = {{512, 0, 3, BH_EMPTY_FAIL, MODE(mode)},
                                          {9000, 0, 2, BH_EMPTY_FAIL, MODE(mode)},
                                          {60, 0, 500, BH_EMPTY_FAIL, MODE(mode)},
                                          {128, 128, 4, BH_EMPTY_FAIL, MODE(mode)}};
        static const size_t trials[][2] = {{0, 500}, {64, 500}, {65, 4},   {128, 4},  {129, 3},
                                           {512, 3}, {513, 2},  {9000, 2}, {9001, 0}, {SIZE_MAX, 0}};
        bh_pool_set *set = bh_pool_set_create(heap, pools, ARRAY_COUNT(pools));
        for (size_t i = 0; i < ARRAY_COUNT(trials); i++) {
            size_t count = 0;
            while ((blocks[count] = stamp(bh_pool_set_alloc(set, trials[i][0]), trials[i][0])))
                count++;
            CU_ASSERT(count == trials[i][1] && errno == ENOMEM);
            while (count--) {
                CU_ASSERT(is_stamped(blocks[count], trials[i][0]));
                bh_pool_set_free(set, blocks[count]);
            }
        }
        bh_pool_set_free(set, NULL);
        CU_ASSERT_PTR_NULL(bh_pool_set_check(set));
        bh_pool_set_destroy(set);
    }
    close_heap(heap);
}

TEST(set_refuses_pools_that_do_not_go_together) {
    struct bh_pool_options pools[BH_POOL_SET_MAX_COUNT + 1];
    for (size_t i = 0; i < ARRAY_COUNT(pools); i++)
        pools[i] = (struct bh_pool_options){.size_bytes = 16 * (i + 1)};
    ASSERT_FAILS(bh_pool_set_create(NULL, pools, ARRAY_COUNT(pools)), NULL, EINVAL);
    ASSERT_FAILS(bh_pool_set_create(NULL, pools, 0), NULL, EINVAL);
    ASSERT_FAILS(bh_pool_set_create(NULL, NULL, 1), NULL, EINVAL);
    pools[1].size_bytes = 15;
    ASSERT_FAILS(bh_pool_set_create(NULL, pools, 2), NULL, EINVAL);
    pools[3].single_threaded = true;
    ASSERT_FAILS(bh_pool_set_create(NULL, pools + 2, 2), NULL, EINVAL);
    pools[5].alignment = 3;
    ASSERT_FAILS(bh_pool_set_create(NULL, pools + 4, 2), NULL, EINVAL);
}

static bool use_set(bh_heap *heap) {
    struct bh_pool_options pools[] = {
        {64, .count = 100}, {128, 0, 20, .when_empty = BH_EMPTY_USE_HEAP}, {.size_bytes = 512}};
    bh_pool_set *set = bh_pool_set_create(heap, pools, ARRAY_COUNT(pools));
    if (!set)
        return false;
    size_t reserved_bytes = bh_pool_set_held_bytes(set), count = 0;
    while (count < 600 && (blocks[count] = stamp(bh_pool_set_alloc(set, count), count)))
        count++;
    for (size_t i = 0; i < count; i++) {
        CU_ASSERT(is_stamped(blocks[i], i));
        bh_pool_set_free(set, blocks[i]);
    }
    bh_pool_set_trim(set);
    CU_ASSERT_EQUAL(bh_pool_set_held_bytes(set), reserved_bytes);
    CU_ASSERT_PTR_NULL(bh_pool_set_check(set));
    bh_pool_set_destroy(set);
    return count == 600;
}

TEST(set_survives_each_failure) {
    sweep_failures(use_set);
}
