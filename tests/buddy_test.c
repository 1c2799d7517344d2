#include "allocator/buddy.h"

#include "tests/layer_test.h"
#include "tests/page_source.h"

#define ARENA_BYTES (2 * MIB)

enum { ARENA_PAGES = ARENA_BYTES / PAGE_BYTES, ARENA_COUNT = 3 };

static struct buddy *buddy;
static struct arena *arena;

static void reset(size_t arena_count) {
    buddy = &page_source_reset(ARENA_BYTES, arena_count)->buddy;
    arena = buddy->group.arenas[0];
}

static struct page_history take(size_t first, size_t end) {
    struct page_history history;
    ASSERT(buddy_take(buddy, (struct pages){arena, first, end}, &history));
    return history;
}

/* Pages become clean only by being purged. */
static void give_pages(struct pages pages, enum page_state state) {
    buddy_give(buddy, pages, state == PAGES_CLEAN ? PAGES_WRITTEN : state);
    if (state == PAGES_CLEAN) {
        ASSERT(buddy_take_to_purge(buddy, pages) == pages_count(pages));
        buddy_give_purged(buddy, pages, true);
    }
}

static void give(size_t first, size_t end, enum page_state state) {
    give_pages((struct pages){arena, first, end}, state);
}

static struct page_request exactly(size_t page_count) {
    return (struct page_request){page_count, page_count, 1};
}

TEST(a_block_is_split_for_a_page_and_coalesces_again) {
    reset(1);
    take(arena->first_page, 256);
    CU_ASSERT(buddy->free_block_counts[8] == 1);
    take(256, 257);
    for (unsigned order = 0; order <= 8; order++)
        CU_ASSERT(buddy->free_block_counts[order] == (order < 8));
    give(256, 257, PAGES_WRITTEN);
    for (unsigned order = 0; order <= 8; order++)
        CU_ASSERT(buddy->free_block_counts[order] == (order == 8));
}

TEST(neighbours_that_are_not_buddies_stay_apart_but_serve_one_request) {
    reset(1);
    take(arena->first_page, ARENA_PAGES);
    give(260, 268, PAGES_WRITTEN);
    CU_ASSERT(buddy->free_block_counts[2] == 2 && buddy->free_block_counts[3] == 0);
    CU_ASSERT(buddy_find_dirty(buddy, exactly(8)).first == 260);
    CU_ASSERT(buddy_find_block(buddy, exactly(8)).first == 260);
    CU_ASSERT(!buddy_find_anywhere(buddy, exactly(9)).arena);
}

TEST(the_shortest_dirty_run_that_will_do_is_chosen) {
    reset(1);
    take(arena->first_page, ARENA_PAGES);
    give(100, 140, PAGES_WRITTEN);
    give(200, 206, PAGES_WRITTEN);
    give(300, 303, PAGES_WRITTEN);
    give(400, 405, PAGES_CLEAN);
    CU_ASSERT(buddy_find_dirty(buddy, exactly(5)).first == 200);
    CU_ASSERT(buddy_find_dirty(buddy, (struct page_request){2, 16, 1}).end == 303);
    CU_ASSERT(buddy_find_dirty(buddy, (struct page_request){4, 4, 32}).first == 128);
    CU_ASSERT(!buddy_find_dirty(buddy, exactly(41)).arena);
}

TEST(history_tells_which_pages_may_not_be_zero) {
    reset(1);
    CU_ASSERT(take(300, 310).clean_count == 10);
    give(300, 302, PAGES_CLEAN);
    give(302, 304, PAGES_RESIDENT);
    give(304, 307, PAGES_WRITTEN);
    give(307, 310, PAGES_CLEAN);
    struct page_history history = take(300, 310);
    CU_ASSERT(history.clean_count == 5 && history.written.first == 304 && history.written.end == 307);
}

TEST(at_the_limit_only_dirty_pages_can_be_taken) {
    reset(1);
    take(300, 310);
    give(300, 310, PAGES_WRITTEN);
    buddy->space->limit_bytes = buddy->space->footprint_bytes;
    struct page_history history;
    CU_ASSERT(!buddy_take(buddy, (struct pages){arena, 300, 311}, &history));
    CU_ASSERT(buddy->dirty_page_count == 10 && buddy->used_page_count == 0);
    ASSERT_SOUND(buddy_check(buddy));
    take(300, 310);
}

TEST(tables_are_charged_while_their_section_is_in_use) {
    reset(1);
    take(2 * SECTION_PAGES, 2 * SECTION_PAGES + 2);
    for (size_t left = 2; left-- > 0;) {
        give(2 * SECTION_PAGES + left, 2 * SECTION_PAGES + left + 1, PAGES_CLEAN);
        CU_ASSERT(buddy->space->footprint_bytes == left * (PAGE_BYTES + SECTION_TABLE_BYTES));
    }
}

enum { CLEAN = PAGES_CLEAN, TAKEN = PAGES_WRITTEN + 1 };

static uint8_t model[ARENA_COUNT][ARENA_PAGES];

static bool model_has_room(struct page_request request) {
    for (size_t number = 0; number < ARENA_COUNT; number++) {
        size_t first = round_up(arena->first_page, request.alignment_pages);
        for (; first + request.min_count <= ARENA_PAGES; first += request.alignment_pages) {
            if (!memchr(&model[number][first], TAKEN, request.min_count))
                return true;
        }
    }
    return false;
}

static struct pages take_at_random(unsigned *seed) {
    struct page_request request = exactly(random_magnitude(seed, 8));
    request.max_count += random_below(seed, 2) * random_below(seed, 10);
    request.alignment_pages <<= random_below(seed, 4) ? 0 : random_below(seed, 7);
    size_t search = random_below(seed, 3);
    struct pages pages = search == 0   ? buddy_find_dirty(buddy, request)
                         : search == 1 ? buddy_find_block(buddy, request)
                                       : buddy_find_anywhere(buddy, request);
    if (!pages.arena) {
        ASSERT(search != 2 || !model_has_room(request));
        return pages;
    }
    ASSERT(pages_count(pages) >= request.min_count && pages_count(pages) <= request.max_count);
    ASSERT(pages.first % request.alignment_pages == 0 && pages.first >= arena->first_page &&
           pages.end <= ARENA_PAGES);

    struct page_history history;
    ASSERT(buddy_take(buddy, pages, &history));
    size_t clean_count = 0;
    for (size_t page = pages.first; page < pages.end; page++) {
        uint8_t *state = &model[pages.arena->number][page];
        ASSERT(*state != TAKEN);
        ASSERT(*state != PAGES_WRITTEN || (page >= history.written.first && page < history.written.end));
        clean_count += *state == CLEAN;
        *state = TAKEN;
    }
    ASSERT(history.clean_count == clean_count && (search != 0 || clean_count == 0));
    return pages;
}

TEST(random_use_agrees_with_a_model_and_leaves_nothing) {
    reset(ARENA_COUNT);
    struct buddy at_start = *buddy;
    struct pages runs[60] = {0};
    unsigned seed = 1;
    for (int step = 0; step < 4000; step++) {
        struct pages *run = &runs[random_below(&seed, ARRAY_COUNT(runs))];
        if (run->arena) {
            enum page_state state = (enum page_state)random_below(&seed, TAKEN);
            give_pages(*run, state);
            memset(&model[run->arena->number][run->first], (int)state, pages_count(*run));
        }
        *run = take_at_random(&seed);
        if (step % 20 == 0)
            ASSERT_SOUND(buddy_check(buddy));
        ASSERT(buddy->space->footprint_bytes ==
               (buddy->used_page_count + buddy->dirty_page_count) * PAGE_BYTES +
                   buddy->section_count * SECTION_TABLE_BYTES);
    }
    for (size_t i = 0; i < ARRAY_COUNT(runs); i++) {
        if (runs[i].arena)
            buddy_give(buddy, runs[i], PAGES_WRITTEN);
    }
    CU_ASSERT(
        memcmp(buddy->free_block_counts, at_start.free_block_counts, sizeof at_start.free_block_counts) == 0);
    FOR_EACH_ARENA(&buddy->group, emptied) {
        ASSERT(buddy_arena_is_empty(emptied));
        buddy_remove_arena(buddy, emptied);
        ASSERT_SOUND(buddy_check(buddy));
    }
    CU_ASSERT(buddy->space->footprint_bytes == 0 && !buddy_find_block(buddy, exactly(1)).arena);
}

TEST(the_check_detects_damage) {
    reset(1);
    take(arena->first_page, 256);
    give(200, 201, PAGES_WRITTEN);
#define DETECTS(field, bits, invariant) ASSERT_DETECTS(buddy_check(buddy), field, bits, invariant)
    DETECTS(arena->free_area[0][2], bit_of(130), "a free block's pages are free");
    DETECTS(arena->free_area[7][0], bit_of(2) | bit_of(3), "free buddies are coalesced");
    DETECTS(arena->free_area[7][0], bit_of(2), "do not overlap");
    DETECTS(arena->free_block_counts[3], 1, "counts its free blocks");
    DETECTS(buddy->group.by_order.words[0][8], 1, "exactly the orders");
    DETECTS(arena->free_pages[2], bit_of(130), "cover the free pages");
    DETECTS(arena->dirty.bits[2], bit_of(130), "only free pages are dirty");
    DETECTS(arena->written_pages[5], 1, "only dirty pages are written");
    DETECTS(arena->dirty.index.keys[200], 2, "extents:");
    DETECTS(buddy->free_block_counts[3], 1, "free blocks add up");
    DETECTS(buddy->used_page_count, 1, "used pages add up");
    DETECTS(buddy->dirty_page_count, 1, "dirty pages add up");
    DETECTS(buddy->section_count, 1, "sections in use add up");
}
