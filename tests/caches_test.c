#include "allocator/caches.h"

#include "tests/fixture.h"

static struct caches *const caches = &instance.caches;

static struct caller attach_and_use(void) {
    struct caller caller = attach();
    release(&caller, allocate(&caller, 48));
    return caller;
}

static bool holds_blocks(const struct caller *caller) {
    return caller->cache->lists[bin_for(48)] != FREE_LIST_EMPTY;
}

static void let_die(const struct caller *caller) {
    fake.dead_threads |= bit_of((size_t)caller->cache->thread_id);
}

TEST(a_new_thread_adopts_the_warm_cache_of_one_that_ended) {
    reset_instance();
    struct caller old = attach_and_use();
    caches_detach(caches, old.cache);
    CU_ASSERT(caches->thread_count == 0);
    struct caller new = attach();
    CU_ASSERT(new.cache == old.cache &&holds_blocks(&new) && new.cache->thread_id == fake.thread_id);
}

TEST(few_caches_are_parked_and_not_for_long) {
    reset_instance();
    struct caller callers[200];
    for (size_t i = 0; i < ARRAY_COUNT(callers); i++)
        callers[i] = attach_and_use();
    for (size_t i = 0; i < ARRAY_COUNT(callers); i++)
        caches_detach(caches, callers[i].cache);
    CU_ASSERT(caches->parked_count < ARRAY_COUNT(callers) / 2);
    for (int tick = 0; tick < 20; tick++)
        caches_drain_parked(caches);
    CU_ASSERT(out_block_count() == 0 && instance.heap.zones[0]->internal_page_count == 0);
}

TEST(attaching_fails_cleanly_without_memory) {
    reset_instance();
    fake_os_fail(&fake, FAKE_MAP, 0, SIZE_MAX);
    CU_ASSERT(!caches_attach(caches) && caches->thread_count == 0);
}

TEST(threads_that_die_unannounced_do_not_pile_up) {
    reset_instance();
    fake.dead_threads = UINT64_MAX;
    for (int i = 0; i < 1000; i++)
        attach_and_use();
    CU_ASSERT(caches->thread_count < 100);
}

TEST(only_live_threads_count_as_others) {
    reset_instance();
    struct caller own = attach();
    CU_ASSERT(!caches_have_other_threads(caches, own.cache));
    struct caller other = attach_and_use();
    CU_ASSERT(caches_have_other_threads(caches, own.cache));
    let_die(&other);
    CU_ASSERT(!caches_have_other_threads(caches, own.cache) && out_block_count() == 0);
}

TEST(draining_spares_a_busy_cache_and_without_a_barrier_all_but_its_own) {
    reset_instance();
    struct caller own = attach_and_use(), idle = attach_and_use(), busy = attach_and_use();
    fake_os_fail(&fake, FAKE_FENCE, 0, 1);
    caches_drain_all(caches, own.cache, "test");
    CU_ASSERT(!holds_blocks(&own) && holds_blocks(&idle) && holds_blocks(&busy));
    cache_mark_busy(busy.cache);
    caches_drain_all(caches, own.cache, "test");
    CU_ASSERT(!holds_blocks(&idle) && holds_blocks(&busy));
    CU_ASSERT(cache_try_alloc(busy.cache, 48, NULL) != NULL);
}

TEST(ticks_empty_an_idle_cache_and_leave_one_in_use) {
    reset_instance();
    struct caller idle = attach_and_use(), active = attach_and_use();
    for (int tick = 0; tick < 20; tick++) {
        CU_ASSERT(caches_drain_idle(caches, pass_time(TICK_NS)));
        ASSERT(holds_blocks(&active));
        release(&active, allocate(&active, 48));
    }
    CU_ASSERT(!holds_blocks(&idle));
    for (int tick = 0; caches_drain_idle(caches, pass_time(TICK_NS)); tick++)
        ASSERT(tick < 20);
    CU_ASSERT(out_block_count() == 0);
}

TEST(after_a_fork_sound_caches_are_taken_over_and_a_busy_one_is_abandoned) {
    reset_instance();
    struct caller own = attach_and_use(), busy = attach_and_use();
    attach_and_use();
    size_t lost_count = free_list_count(busy.cache->lists[bin_for(48)]);
    cache_mark_busy(busy.cache);
    instance_before_fork(&instance);
    release(&own, allocate(&own, MIB)); /* As another library's handler may. */
    fake.thread_id = 50;
    instance_after_fork_in_child(&instance, own.cache);
    CU_ASSERT(caches->thread_count == 1 && own.cache->thread_id == 50);
    caches_drain_all(caches, own.cache, "test");
    CU_ASSERT(out_block_count() == lost_count);
    ASSERT_SOUND(instance_check(&instance, own.cache));
}
