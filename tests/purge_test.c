#include "allocator/purge.h"

#include <sys/mman.h>

#include "tests/fixture.h"

enum { RUN_COUNT = 32, RUN_PAGES = 67 };

#define RUN_BYTES (RUN_PAGES * PAGE_BYTES)

static struct zone *zone;
static char *runs[RUN_COUNT];

/* As if a background thread ran, so that nothing is purged until a test says so. */
static void reset(size_t page_bytes) {
    reset_os(page_bytes);
    ASSERT(instance_init(&instance, &fake.os, ARENA_ALIGNMENT));
    instance.heap.purging_is_deferred = true;
    zone = instance.heap.zones[0];
}

static size_t retained_pages(void) UNCHECKED_LOCKING {
    return zone_retained_pages(zone);
}

static size_t allowance_pages(void) UNCHECKED_LOCKING {
    return purge_allowance_pages(zone);
}

static size_t slack_pages(void) UNCHECKED_LOCKING {
    return purge_slack_pages(zone);
}

static bool is_due(size_t keep_count) UNCHECKED_LOCKING {
    return purge_is_due(zone, keep_count);
}

static void free_three_runs_in_four(void) {
    for (size_t i = 0; i < RUN_COUNT; i++)
        runs[i] = memset(take_run(RUN_BYTES), 1, RUN_BYTES);
    for (size_t i = 0; i < RUN_COUNT; i++)
        if (i % 4)
            give_run(runs[i]);
}

static void check_survivors(void) {
    for (size_t i = 0; i < RUN_COUNT; i += 4)
        CU_ASSERT(is_filled(runs[i], RUN_BYTES, 1));
    ASSERT_SOUND(heap_check(&instance.heap));
}

TEST(pages_between_live_runs_go_at_every_page_size) {
    for (size_t page_bytes = 4 * KIB; page_bytes <= 64 * KIB; page_bytes *= 4) {
        reset(page_bytes);
        free_three_runs_in_four();
        purge_zone(zone, 0);
        size_t edge_bytes = 2 * (page_bytes - PAGE_BYTES);
        CU_ASSERT(retained_pages() * PAGE_BYTES <= (RUN_COUNT / 4 + 1) * edge_bytes);
        CU_ASSERT(fake_os_resident_bytes(&fake) < RUN_COUNT / 4 * (RUN_BYTES + edge_bytes) + 256 * KIB);
        check_survivors();
    }
}

TEST(a_purge_stops_at_what_may_be_kept) {
    reset(PAGE_BYTES);
    free_three_runs_in_four();
    CU_ASSERT(is_due(0) && !is_due(retained_pages()));
    purge_zone(zone, 1000);
    CU_ASSERT(retained_pages() <= 1000 && retained_pages() >= 1000 - PAGES_PER_HUGE_PAGE);
    check_survivors();
}

TEST(a_zone_that_keeps_much_purges_whole_huge_pages) {
    reset(PAGE_BYTES);
    for (size_t i = 0; i < RUN_COUNT; i++)
        runs[i] = take_run(2 * RUN_BYTES);
    for (size_t i = 0; i < RUN_COUNT; i++)
        give_run(runs[i]);
    size_t retained_count = retained_pages();
    purge_zone(zone, retained_count - 1);
    CU_ASSERT(retained_pages() == retained_count - PAGES_PER_HUGE_PAGE);
    ASSERT_SOUND(heap_check(&instance.heap));
}

TEST(slack_is_at_most_half_of_what_is_live_and_goes_with_a_burst) {
    reset(PAGE_BYTES);
    for (size_t i = 0; i < RUN_COUNT; i++)
        runs[i] = take_run(4 * MIB);
    zone->allowance.slack_page_count = SIZE_MAX;
    size_t slack_count = slack_pages();
    CU_ASSERT(slack_count == zone->buddy.used_page_count / 2);
    zone->allowance.slack_page_count = slack_count /= 2;
    give_run(runs[0]);
    CU_ASSERT(slack_pages() == slack_count);
    for (size_t i = 1; i < RUN_COUNT / 4 * 3; i++)
        give_run(runs[i]);
    CU_ASSERT(slack_pages() == 0);
}

TEST(pages_that_will_not_go_stay_dirty_and_are_not_tried_again_at_once) {
    reset(PAGE_BYTES);
    free_three_runs_in_four();
    size_t retained_count = retained_pages(), before_bytes = footprint_bytes();
    fake_os_fail(&fake, FAKE_PURGE, 0, SIZE_MAX);
    purge_zone(zone, 0);
    CU_ASSERT(retained_pages() == retained_count && footprint_bytes() == before_bytes && !is_due(0));
    check_survivors();
    fake_os_fail(&fake, 0, 0, 0);
    purge_zone(zone, 0);
    CU_ASSERT(retained_pages() == 0);
}

TEST(every_tier_gives_up_its_pages_and_empty_arenas_are_unmapped) {
    static const size_t sizes[] = {KIB, 20 * KIB, 128 * KIB, MIB};
    for (size_t i = 0; i < ARRAY_COUNT(sizes); i++) {
        reset(PAGE_BYTES);
        size_t mapped_bytes = fake.mappings.total_bytes;
        struct caller caller = {.instance = &instance};
        release_chain(&caller, allocate_chain(&caller, sizes[i], 40 * MIB));
        purge_zone(zone, 1);
        CU_ASSERT(zone->buddy.group.count == 1 && retained_pages() <= 1);
        purge_zone(zone, 0);
        CU_ASSERT(footprint_bytes() == 0 && fake.mappings.total_bytes == mapped_bytes);
    }
}

TEST(table_pages_of_zeros_are_swept_once_the_zone_is_calm) {
    reset(PAGE_BYTES);
    free_three_runs_in_four();
    struct arena *arena = zone->buddy.group.arenas[0];
    /* As a huge page would. The fake os counts only pages with something on them, so the real one is asked.
     */
    memset((void *)arena->lodgers, 0, PAGE_BYTES);
    tick_for(3 * SECOND_NS);
    unsigned char state = 1;
    CU_ASSERT(mincore((void *)arena->lodgers, PAGE_BYTES, &state) == 0 && !(state & 1));
    CU_ASSERT(arena->unswept_page_count < arena->first_page);
    check_survivors();
}

TEST(an_allowance_is_earned_by_needing_purged_pages_again_and_decays) {
    reset(PAGE_BYTES);
    size_t floor_count = allowance_pages(), run_count = 8 * MIB / PAGE_BYTES;
    give_run(take_run(8 * MIB));
    CU_ASSERT(allowance_pages() < run_count);
    purge_zone(zone, 1);
    give_run(take_run(8 * MIB));
    CU_ASSERT(allowance_pages() >= run_count);

    instance.heap.space.memory_is_scarce = true;
    CU_ASSERT(allowance_pages() <= floor_count);
    instance.heap.space.memory_is_scarce = false;
    heap_tick(&instance.heap, pass_time(3600 * SECOND_NS));
    CU_ASSERT(allowance_pages() == floor_count);
}
