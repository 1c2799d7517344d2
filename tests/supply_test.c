#include "allocator/supply.h"

#include "tests/fixture.h"

#define GROWTH_BYTES (96 * MIB)

static struct zone *zone;

static void reset(void) {
    reset_instance();
    zone = instance.heap.zones[0];
}

static struct pages take(size_t min_count, size_t max_count, size_t block_bytes) {
    struct page_request request = {.min_count = min_count, .max_count = max_count, .alignment_pages = 1};
    return supply_take(&zone->supply, request, block_bytes, &(struct page_history){0});
}

/* Gives how much is then advised to use huge pages. */
static size_t grow(size_t block_bytes, size_t total_bytes) {
    size_t page_count = max_size(pages_for(block_bytes), 16);
    for (size_t grown_bytes = 0; grown_bytes < total_bytes; grown_bytes += page_count * PAGE_BYTES)
        ASSERT(take(page_count, page_count, block_bytes).arena);
    ASSERT_SOUND(buddy_check(&zone->buddy));
    return fake.huge_page_ranges.total_bytes;
}

TEST(an_arena_is_mapped_only_when_no_other_has_room) {
    reset();
    CU_ASSERT(zone->buddy.group.count == 0);
    grow(MIB, ARENA_ALIGNMENT * 3 / 4);
    CU_ASSERT(zone->buddy.group.count == 1);
    grow(MIB, ARENA_ALIGNMENT / 2);
    CU_ASSERT(zone->buddy.group.count == 2);
}

TEST(a_failed_mapping_changes_nothing) {
    reset();
    fake_os_fail(&fake, FAKE_MAP, 0, 1);
    CU_ASSERT(!take(1, 1, 16).arena && footprint_bytes() == 0);
    CU_ASSERT(take(1, 1, 16).arena != NULL);
}

TEST(near_the_limit_the_least_that_was_asked_for_is_given) {
    reset();
    instance.heap.space.limit_bytes = 64 * PAGE_BYTES;
    CU_ASSERT(pages_count(take(2, 128, 16)) == 2);
    CU_ASSERT(!take(64, 64, 16).arena);
}

TEST(fast_growth_in_small_blocks_gets_huge_pages_and_a_small_heap_none) {
    reset();
    CU_ASSERT(grow(64, MIB) == 0);
    CU_ASSERT(grow(64, GROWTH_BYTES) > GROWTH_BYTES / 2);
    size_t gap_count = 0;
    for (size_t i = 1; i < fake.huge_page_ranges.count; i++)
        gap_count += fake.huge_page_ranges.ranges[i - 1].end != fake.huge_page_ranges.ranges[i].start;
    CU_ASSERT(gap_count < zone->buddy.group.count);
}

TEST(large_blocks_get_huge_pages_only_if_they_are_used) {
    reset();
    CU_ASSERT(grow(MIB, GROWTH_BYTES) == 0);
    fake.memory_looks_dense = true;
    CU_ASSERT(grow(MIB, GROWTH_BYTES) > 0);
}

TEST(no_huge_pages_when_unwanted_scarce_or_refused) {
    reset();
    instance.heap.space.huge_pages_wanted = false;
    CU_ASSERT(grow(64, GROWTH_BYTES) == 0);
    reset();
    instance.heap.space.memory_is_scarce = true;
    CU_ASSERT(grow(64, GROWTH_BYTES) == 0);
    reset();
    fake_os_fail(&fake, FAKE_ADVISE, 0, SIZE_MAX);
    CU_ASSERT(grow(64, GROWTH_BYTES) == 0 && zone->buddy.dirty_page_count == 0);
}

TEST(the_rest_of_a_huge_page_counts_as_resident_until_the_advice_ends) {
    reset();
    ASSERT(grow(64, GROWTH_BYTES) > 0);
    FOR_EACH_ARENA(&zone->buddy.group, arena) {
        for (size_t page = arena->huge_advice.first; page < arena->huge_advice.end; page++)
            ASSERT(bitmap_test(arena->free_pages, page) == bitmap_test(arena->dirty.bits, page));
        supply_end_huge_pages(&zone->supply, (struct pages){arena, arena->first_page, arena->end_page});
    }
    CU_ASSERT(fake.huge_page_ranges.total_bytes == 0);
}
