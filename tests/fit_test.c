#include "allocator/fit.h"

#include "tests/layer_test.h"
#include "tests/page_source.h"

static struct page_source *source;
static struct fit fit;
static struct arena *arena;

static void reset(enum fit_policy policy, size_t arena_count) {
    source = page_source_reset(MIB, arena_count);
    arena = source->buddy.group.arenas[0];
    fit = (struct fit){.buddy = &source->buddy, .policy = policy};
}

static char *take_in_lane(size_t size_bytes, unsigned lane) {
    char *block = fit_take(&fit, bin_for(size_bytes), lane);
    if (block)
        return block;
    struct pages pages = page_source_take(source, 2 * FIT_MAX_BYTES / PAGE_BYTES);
    ASSERT(pages.arena);
    fit_supply(&fit, lane, pages);
    block = fit_take(&fit, bin_for(size_bytes), lane);
    ASSERT(block);
    return block;
}

static char *take(size_t size_bytes) {
    return take_in_lane(size_bytes, 0);
}

static bool give(char *block, size_t size_bytes) {
    return fit_give(&fit, space_arena_of(&source->space, block), block, bin_for(size_bytes));
}

static bool resize(char *block, size_t old_bytes, size_t new_bytes) {
    return fit_resize(&fit, space_arena_of(&source->space, block), block, bin_for(old_bytes),
                      bin_for(new_bytes));
}

/* Which of five holes a request for 4 KiB goes into. */
static size_t chosen_hole(enum fit_policy policy) {
    static const size_t hole_sizes[] = {2 * KIB, 8 * KIB, 5 * KIB, 20 * KIB, 5 * KIB};
    char *holes[ARRAY_COUNT(hole_sizes)];
    reset(policy, 1);
    for (size_t i = 0; i < ARRAY_COUNT(holes); i++) {
        holes[i] = take(hole_sizes[i]);
        take(2 * KIB);
    }
    for (size_t i = 0; i < ARRAY_COUNT(holes); i++)
        give(holes[i], hole_sizes[i]);
    char *block = take(4 * KIB);
    size_t chosen = 0;
    while (chosen < ARRAY_COUNT(holes) && holes[chosen] != block)
        chosen++;
    return chosen;
}

TEST(each_policy_chooses_the_hole_that_it_names) {
    CU_ASSERT(chosen_hole(FIT_FIRST) == 1);
    CU_ASSERT(chosen_hole(FIT_BEST) == 2);
    CU_ASSERT(chosen_hole(FIT_WORST) == 3);
}

TEST(freed_neighbours_merge) {
    reset(FIT_BEST, 1);
    CU_ASSERT(!fit_take(&fit, bin_for(2 * KIB), 0));
    char *left = take(2 * KIB), *middle = take(3 * KIB), *right = take(5 * KIB);
    take(2 * KIB);
    CU_ASSERT(give(left, 2 * KIB) && give(right, 5 * KIB) && give(middle, 3 * KIB));
    CU_ASSERT(take(10 * KIB) == left);
}

TEST(a_block_that_is_not_out_is_refused) {
    reset(FIT_BEST, 1);
    char *block = take(4 * KIB);
    CU_ASSERT(!give(block + 2 * KIB, 2 * KIB) && !give(block, 2 * KIB));
    CU_ASSERT(give(block, 4 * KIB));
    CU_ASSERT(!give(block, 4 * KIB));
    ASSERT_SOUND(fit_check(&fit));
}

TEST(a_block_grows_into_a_hole_or_a_tail_but_not_a_neighbour) {
    reset(FIT_BEST, 1);
    char *first = take(8 * KIB), *second = take(2 * KIB);
    CU_ASSERT(!resize(first, 8 * KIB, 9 * KIB));
    CU_ASSERT(resize(first, 8 * KIB, 2 * KIB));
    CU_ASSERT(!resize(first, 2 * KIB, 9 * KIB));
    CU_ASSERT(resize(first, 2 * KIB, 8 * KIB));
    CU_ASSERT(resize(second, 2 * KIB, 64 * KIB));
    CU_ASSERT(take(2 * KIB) == second + 64 * KIB);
    ASSERT_SOUND(fit_check(&fit));
}

TEST(a_long_hole_goes_back_at_once_and_a_short_one_on_request) {
    reset(FIT_BEST, 1);
    char *first = take(64 * KIB), *second = take(64 * KIB);
    give(first, 64 * KIB);
    CU_ASSERT(fit.hole_page_count == 16 && source->buddy.used_page_count == 32);
    give(second, 64 * KIB);
    CU_ASSERT(fit.hole_page_count == 0 && source->buddy.used_page_count == 0);

    take(2 * KIB);
    char *between = take(12 * KIB);
    take(2 * KIB);
    give(between, 12 * KIB);
    CU_ASSERT(fit_release_holes(&fit) && source->buddy.used_page_count == 30);
    CU_ASSERT(!fit_release_holes(&fit));
    ASSERT_SOUND(fit_check(&fit));
}

/* Scans every hole. NULL if none is long enough. */
static char *expected_choice(size_t size_bytes) {
    char *choice = NULL;
    unsigned choice_key = 0;
    FOR_EACH_ARENA(&source->buddy.group, each) {
        size_t limit = each->holes.unit_count;
        for (size_t first, end = 0; (first = bitmap_run_end(each->holes.bits, end, limit, false)) < limit;) {
            end = bitmap_run_end(each->holes.bits, first, limit, true);
            unsigned key = extents_key(hole_shape, end - first);
            bool is_better =
                fit.policy == FIT_BEST ? key < choice_key : fit.policy == FIT_WORST && key > choice_key;
            if ((end - first) * FIT_GRANULE_BYTES >= size_bytes && (!choice || is_better)) {
                choice = each->base + first * FIT_GRANULE_BYTES;
                choice_key = key;
            }
        }
    }
    return choice;
}

static void use_at_random(enum fit_policy policy) {
    reset(policy, 8);
    struct {
        char *start;
        size_t size_bytes;
    } blocks[150] = {0};
    unsigned seed = policy;
    for (int step = 0; step < 4000; step++) {
        size_t slot = random_below(&seed, ARRAY_COUNT(blocks));
        size_t size_bytes =
            bin_bytes(FIRST_FIT_BIN + (unsigned)random_below(&seed, FIRST_PAGE_BIN - FIRST_FIT_BIN));
        char *start = blocks[slot].start;
        if (!start) {
            char *expected = expected_choice(size_bytes);
            start = take_in_lane(size_bytes, (unsigned)random_below(&seed, LANE_COUNT));
            ASSERT(!expected || start == expected);
        } else if (step % 3 != 0 || size_bytes == blocks[slot].size_bytes) {
            ASSERT(give(start, blocks[slot].size_bytes));
            start = NULL;
        } else if (!resize(start, blocks[slot].size_bytes, size_bytes)) {
            continue;
        }
        blocks[slot].start = NULL;
        bool overlaps = false;
        for (size_t i = 0; start && i < ARRAY_COUNT(blocks); i++)
            overlaps |= blocks[i].start && blocks[i].start < start + size_bytes &&
                        start < blocks[i].start + blocks[i].size_bytes;
        ASSERT(!overlaps);
        blocks[slot].start = start;
        blocks[slot].size_bytes = size_bytes;
        if (step % 100 == 0) {
            ASSERT_SOUND(fit_check(&fit));
            fit_release_holes(&fit);
        }
    }
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++)
        ASSERT(!blocks[i].start || give(blocks[i].start, blocks[i].size_bytes));
    fit_release_tails(&fit);
    while (fit_release_holes(&fit))
        ASSERT_SOUND(fit_check(&fit));
    CU_ASSERT(source->buddy.used_page_count == 0);
    ASSERT_SOUND(buddy_check(&source->buddy));
}

TEST(random_use_follows_the_policy_and_returns_every_page) {
    use_at_random(FIT_FIRST);
    use_at_random(FIT_BEST);
    use_at_random(FIT_WORST);
}

TEST(the_check_detects_damage) {
    reset(FIT_BEST, 1);
    size_t offset = arena_offset(arena, take(2 * KIB)), page = offset / PAGE_BYTES;
    size_t granule = offset / FIT_GRANULE_BYTES;
    char *freed = take(12 * KIB);
    take(3 * KIB);
    give(freed, 12 * KIB);
#define DETECTS(field, bits, invariant) ASSERT_DETECTS(fit_check(&fit), field, bits, invariant)
    DETECTS(fit.tails[0].first, 1, "fill whole pages");
    DETECTS(arena->free_pages[page / 64], bit_of(page), "its pages are not free");
    DETECTS(arena->holes.bits[granule / 64], bit_of(granule), "no block starts in a hole");
    DETECTS(arena->holes.bits[granule / 64], bit_of(granule + 1), "holes overlap nothing");
    DETECTS(arena->hole_page_count, 1, "counts the pages in its holes");
    DETECTS(arena->holes.index.keys[arena_offset(arena, freed) / CELL_BYTES], 1, "extents:");
    DETECTS(fit.hole_page_count, 1, "the pages in holes add up");
}
