#include "allocator/zone.h"

#include "allocator/inspect.h"
#include "tests/fixture.h"

/* One thread needs no lock. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wthread-safety-analysis"
#endif

enum { MAX_BLOCKS = 8192 };

static struct zone *zone;
static void *blocks[MAX_BLOCKS];

static void reset(void) {
    reset_instance();
    instance.heap.space.huge_pages_wanted = false;
    zone = instance.heap.zones[0];
}

static void take(unsigned bin, void **taken, size_t count) {
    for (size_t got; count; taken += got, count -= got)
        ASSERT((got = zone_take_blocks(zone, bin, 0, taken, count)) > 0);
}

static char *take_pages(size_t page_count, size_t alignment_pages, struct extent *written) {
    struct run_request request = {
        .page_count = page_count, .alignment_pages = alignment_pages, .bin = BIN_RUN};
    return zone_take_run(zone, request, written);
}

TEST(every_bin_gives_blocks_that_are_counted_and_can_be_given_back_once) {
    reset();
    for (unsigned bin = FIRST_SLAB_BIN; bin < BIN_RUN; bin++) {
        take(bin, blocks, 3);
        struct arena *arena = space_arena_of(&instance.heap.space, blocks[1]);
        CU_ASSERT(arena_enclosing_bytes(arena, (char *)blocks[1] + bin_bytes(bin) - 1) == bin_bytes(bin));
        CU_ASSERT(zone->out_counts[bin] == 3 && out_block_count() == 3);
        CU_ASSERT(zone_give_blocks(zone, bin, (void *[]){blocks[0], blocks[1], blocks[0], blocks[2]}, 4) ==
                  2);
        CU_ASSERT(arena_enclosing_bytes(arena, blocks[1]) == 0);
        CU_ASSERT(zone_give_blocks(zone, bin, blocks + 2, 1) == 1 && zone->out_counts[bin] == 0);
    }
    ASSERT_SOUND(zone_check(zone));
}

TEST(what_one_tier_freed_is_reused_before_any_other_faults_pages_in) {
    const unsigned bins[] = {bin_for(KIB), bin_for(8 * KIB), bin_for_pages(32)};
    for (size_t pair = 0; pair < 9; pair++) {
        reset();
        unsigned old_bin = bins[pair / 3], new_bin = bins[pair % 3];
        size_t count = 8 * MIB / bin_bytes(old_bin);
        take(old_bin, blocks, count);
        ASSERT(zone_give_blocks(zone, old_bin, blocks, count) == count);
        size_t before_bytes = footprint_bytes();
        take(new_bin, blocks, 6 * MIB / bin_bytes(new_bin));
        CU_ASSERT(footprint_bytes() <= before_bytes);
        ASSERT_SOUND(zone_check(zone));
    }
}

TEST(sparse_slabs_serve_another_size_when_no_page_is_to_be_had) {
    reset();
    take(bin_for(256), blocks, 1024);
    zone_release_lanes(zone);
    for (size_t i = 0; i < 1024; i += 16)
        ASSERT(zone_give_blocks(zone, bin_for(256), blocks + i + 1, 15) == 15);
    instance.heap.space.limit_bytes = footprint_bytes();
    take(bin_for(64), blocks + 1024, 2048);
    ASSERT_SOUND(zone_check(zone));
}

TEST(a_run_is_aligned_and_zero_outside_what_is_said_to_be_written) {
    reset();
    unsigned seed = 1;
    memset(blocks, 0, sizeof blocks);
    for (int step = 0; step < 300; step++) {
        void **slot = &blocks[random_below(&seed, 16)];
        ASSERT(!*slot || zone_give_blocks(zone, BIN_RUN, slot, 1) == 1);
        size_t size_bytes = random_magnitude(&seed, 6) * PAGE_BYTES;
        size_t alignment_pages = bit_of(random_below(&seed, 8));
        struct extent written;
        char *run = *slot = take_pages(size_bytes / PAGE_BYTES, alignment_pages, &written);
        ASSERT(run && (uintptr_t)run % (alignment_pages * PAGE_BYTES) == 0);
        if (extent_count(written))
            memset(run + written.first, 0, extent_count(written));
        ASSERT(is_filled(run, size_bytes, 0) && (step > 0 || !extent_count(written)));
        memset(run, 1, size_bytes);
    }
    ASSERT_SOUND(zone_check(zone));
}

TEST(a_run_grows_over_free_pages_alone_and_within_the_limit) {
    reset();
    char *run = take_pages(300, 1, &(struct extent){0});
    ASSERT(zone_resize(zone, run, BIN_RUN, BIN_RUN, 100 * PAGE_BYTES));
    ASSERT(take_pages(200, 1, &(struct extent){0}) == run + 100 * PAGE_BYTES);
    CU_ASSERT(!zone_resize(zone, run, BIN_RUN, BIN_RUN, 101 * PAGE_BYTES));
    ASSERT(zone_give_blocks(zone, BIN_RUN, (void *[]){run + 100 * PAGE_BYTES}, 1) == 1);
    instance.heap.space.limit_bytes = footprint_bytes();
    CU_ASSERT(zone_resize(zone, run, BIN_RUN, BIN_RUN, 300 * PAGE_BYTES));
    CU_ASSERT(!zone_resize(zone, run, BIN_RUN, BIN_RUN, 301 * PAGE_BYTES));
    CU_ASSERT(zone->run_page_count == 300);
    ASSERT_SOUND(zone_check(zone));
}

TEST(the_check_detects_damage) {
    reset();
    take(bin_for(48), blocks, 1);
    struct arena *arena = zone->buddy.group.arenas[0];
#define DETECTS(field, bits, invariant) ASSERT_DETECTS(zone_check(zone), field, bits, invariant)
    DETECTS(zone->out_counts[bin_for(48)], 2, "the blocks that are out add up");
    DETECTS(zone->internal_page_count, 1, "every page in use belongs to a tier");
    DETECTS(arena->descriptors[arena->end_page - 1].run_page_count, 1, "a free page has nothing");
    DETECTS(zone->slabs.empty_count, 1, "slab:");
    DETECTS(zone->buddy.dirty_page_count, 1, "buddy:");
}
