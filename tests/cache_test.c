#include "allocator/cache.h"

#include "tests/fixture.h"

static struct caller caller;
static struct cache *cache;

static void reset(void) {
    reset_instance();
    caller = attach();
    cache = caller.cache;
}

static void drain(void *unused) {
    (void)unused;
    cache_enter(cache, "drain");
    cache_drain(cache);
    cache_leave(cache);
}

static void *cached_block(size_t size_bytes) {
    void *block = allocate(&caller, size_bytes);
    release(&caller, block);
    return block;
}

TEST(the_last_block_freed_comes_back_by_the_fast_path) {
    reset();
    for (size_t size_bytes = 1; size_bytes <= FIT_MAX_BYTES; size_bytes *= 4) {
        void *block = cached_block(size_bytes);
        CU_ASSERT(cache_try_alloc(cache, size_bytes, NULL) == block);
        CU_ASSERT(cache_try_free_sized(cache, block, size_bytes));
    }
    CU_ASSERT(!cache_try_alloc(cache, SIZE_MAX, NULL));
    ASSERT_SOUND(cache_check(cache));
}

TEST(the_fast_path_leaves_every_mistake_to_the_slow_one) {
    reset();
    char *live = allocate(&caller, 48), *freed = cached_block(48);
    void *wrong[] = {NULL, &caller, live + 1, live + 16, freed, live + ARENA_SLOT_COUNT * ARENA_ALIGNMENT};
    for (size_t i = 0; i < ARRAY_COUNT(wrong); i++)
        CU_ASSERT(!cache_try_free(cache, wrong[i]));
    CU_ASSERT(!cache_try_free_sized(cache, live, 100) && !cache_try_free_sized(cache, live, SIZE_MAX));
    freed[15] ^= 1;
    CU_ASSERT(!cache_try_alloc(cache, 48, NULL));
    CU_ASSERT(dies_with(drain, NULL, "write after free in drain("));
}

TEST(closed_gates_stop_every_fast_path) {
    reset();
    void *live = allocate(&caller, 48);
    cached_block(48);
    cached_block(0);
    cache_set_gates(cache, false);
    CU_ASSERT(!cache_try_alloc(cache, 48, NULL) && !cache_try_alloc(cache, 0, NULL));
    CU_ASSERT(!cache_try_alloc_bin(cache, bin_for(48), NULL) &&
              !cache_try_free_bin(cache, bin_for(48), live));
    CU_ASSERT(!cache_try_free(cache, live) && !cache_try_free_sized(cache, live, 48));
    CU_ASSERT(cache->state != CACHE_BUSY);
    cache_set_gates(cache, true);
    CU_ASSERT(cache_try_free(cache, live));
}

TEST(most_small_blocks_come_in_batches) {
    reset();
    size_t miss_count = 0;
    for (int i = 0; i < 10000; i++)
        if (!cache_try_alloc(cache, 32, NULL) && allocate(&caller, 32))
            miss_count++;
    CU_ASSERT(miss_count < 1000);
}

TEST(a_mass_free_of_every_size_stays_within_the_budget_and_a_drain_leaves_nothing) {
    reset();
    for (unsigned bin = FIRST_SLAB_BIN; bin < BIN_RUN; bin++) {
        release_chain(&caller, allocate_chain(&caller, bin_bytes(bin), 256 * KIB));
        ASSERT_SOUND(cache_check(cache));
    }
    CU_ASSERT(cached_block_count() > 0 && cached_block_count() == out_block_count());
    drain(NULL);
    CU_ASSERT(out_block_count() == 0 && cache->limited_bytes == 0);
}

TEST(a_budget_is_earned_by_costly_misses_and_lost_when_they_stop) {
    reset();
    fake.clock_step_ns = 1;
    for (int round = 0; round < 100; round++)
        release_chain(&caller, allocate_chain(&caller, 16 * KIB, 4 * CACHE_BASE_BUDGET_BYTES));
    CU_ASSERT(cache->budget_bytes > CACHE_BASE_BUDGET_BYTES && !cache_budget_is_stale(cache, fake.now_ns));
    CU_ASSERT(instance.heap.granted_bytes == cache->budget_bytes - CACHE_BASE_BUDGET_BYTES);
    cache_review_budget(cache, pass_time(10 * SECOND_NS));
    CU_ASSERT(cache->budget_bytes == CACHE_BASE_BUDGET_BYTES && instance.heap.granted_bytes == 0);
}

TEST(a_mass_free_with_no_background_thread_returns_the_grant) {
    reset();
    fake.clock_step_ns = 1;
    for (int round = 0; round < 100; round++)
        release_chain(&caller, allocate_chain(&caller, 16 * KIB, 4 * CACHE_BASE_BUDGET_BYTES));
    struct chain *chain = allocate_chain(&caller, 16 * KIB, 32 * MIB);
    ASSERT(instance.heap.granted_bytes > 0);
    release_chain(&caller, chain);
    CU_ASSERT(instance.heap.granted_bytes == 0);
    ASSERT_SOUND(cache_check(cache));
}

TEST(survivors_from_a_site_of_their_own_pin_few_pages) {
    static const char sites[2];
    reset();
    struct caller transient = caller, lasting = caller;
    transient.site = &sites[0];
    lasting.site = &sites[1];
    struct chain *chains[4096];
    for (size_t i = 0; i < ARRAY_COUNT(chains); i++) {
        chains[i] = allocate_chain(&transient, 256, 2 * PAGE_BYTES);
        allocate(&lasting, 256);
    }
    for (size_t i = 0; i < ARRAY_COUNT(chains); i++)
        release_chain(&transient, chains[i]);
    instance_trim(&instance, cache, "test");
    CU_ASSERT(footprint_bytes() < ARRAY_COUNT(chains) * PAGE_BYTES / 2);
}

static size_t depot_count(void) {
    size_t count = 0;
    for (size_t slot = 0; slot < DEPOT_SLOT_COUNT; slot++)
        count += cache->home->depots[bin_for(64)].slots[slot] != FREE_LIST_EMPTY;
    return count;
}

TEST(a_consumer_hands_whole_lists_back_to_the_producer) {
    reset();
    instance.heap.purging_is_deferred = true;
    struct caller consumer = attach();
    release_chain(&consumer, allocate_chain(&caller, 64, 512 * KIB));
    CU_ASSERT(depot_count() > 0 && cached_block_count() == out_block_count());
    struct chain *chain = allocate_chain(&caller, 64, 2 * MIB);
    CU_ASSERT(depot_count() == 0);
    release_chain(&consumer, chain);
    caches_drain_depots(&instance.caches, "test");
    CU_ASSERT(depot_count() == 0 && cached_block_count() == out_block_count());
    ASSERT_SOUND(instance_check(&instance, cache));
}

TEST(the_check_detects_damage) {
    reset();
    struct free_block *block = cached_block(48);
#define DETECTS(field, bits, invariant) ASSERT_DETECTS(cache_check(cache), field, bits, invariant)
    DETECTS(block->tag, 1, "has its tag");
    DETECTS(cache->lists[bin_for(48)], (free_list)8 << 16, "is out, under its list's bin");
    DETECTS(cache->lists[bin_for(48)], 0x100, "a list is as long as it says");
    DETECTS(cache->lists[bin_for(64)], (free_list)1 << 20, "a list ends where it says");
    DETECTS(cache->limited_bytes, 16, "within its budget");
}
