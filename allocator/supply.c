#include "allocator/supply.h"

/* With the tick's halving this asks for 20 MiB a second. A smaller heap would notice a part-used huge page.
 */
#define FAST_GROWTH_PAGES (4 * MIB / PAGE_BYTES)
/* Blocks up to this size touch most pages if the program uses them at all. */
#define DENSE_BLOCK_BYTES (2 * PAGE_BYTES)

static bool is_growing_fast(const struct supply *supply) {
    return supply->recent_page_count >= FAST_GROWTH_PAGES && space_allows_huge_pages(supply->buddy->space);
}

static bool wants_huge_pages(struct supply *supply, size_t block_bytes, size_t page_count) {
    return is_growing_fast(supply) &&
           (block_bytes <= DENSE_BLOCK_BYTES ||
            density_spend(&supply->density, supply->buddy->space->os, page_count * PAGE_BYTES));
}

static bool advise(struct supply *supply, struct arena *arena, struct extent range, bool wanted) {
    struct os *os = supply->buddy->space->os;
    return os->advise_huge_pages(os, page_address(arena, range.first), extent_count(range) * PAGE_BYTES,
                                 wanted);
}

/* Huge pages that are there already stay. */
static void end_advice(struct supply *supply, struct arena *arena) {
    if (extent_count(arena->huge_advice))
        advise(supply, arena, arena->huge_advice, false);
    arena->huge_advice = (struct extent){0, 0};
}

void supply_end_huge_pages(struct supply *supply, struct pages pages) {
    if (pages.first < pages.arena->huge_advice.end && pages.end > pages.arena->huge_advice.first)
        end_advice(supply, pages.arena);
}

/* Accounts for clean pages that a huge page is about to make resident. */
static void mark_resident(struct supply *supply, struct pages pages) {
    struct page_history history;
    if (pages.first < pages.end && buddy_take(supply->buddy, pages, &history)) {
        buddy_give(supply->buddy, pages, PAGES_RESIDENT);
        supply->recent_page_count += pages_count(pages);
    }
}

static bool is_untouched(struct arena *arena, size_t first) {
    size_t end = first + PAGES_PER_HUGE_PAGE;
    return buddy_is_free((struct pages){arena, first, end}) &&
           bitmap_run_end(arena->dirty.bits, first, end, false) == end;
}

/* The huge pages that would hold free `pages`, less one at either end that is in use or has been. */
static struct extent huge_pages_around(struct pages pages) {
    struct extent range = {round_down(pages.first, PAGES_PER_HUGE_PAGE),
                           round_up(pages.end, PAGES_PER_HUGE_PAGE)};
    if (!is_untouched(pages.arena, range.first))
        range.first += PAGES_PER_HUGE_PAGE;
    if (range.first < range.end && !is_untouched(pages.arena, range.end - PAGES_PER_HUGE_PAGE))
        range.end -= PAGES_PER_HUGE_PAGE;
    return range;
}

static void start_huge_pages(struct supply *supply, struct pages taken, struct extent range) {
    struct arena *arena = taken.arena;
    if (arena->huge_advice.end != range.first)
        end_advice(supply, arena);
    if (!advise(supply, arena, range, true))
        return;
    arena->huge_advice =
        (struct extent){arena->huge_advice.end ? arena->huge_advice.first : range.first, range.end};
    mark_resident(supply, (struct pages){arena, range.first, taken.first});
    mark_resident(supply, (struct pages){arena, taken.end, range.end});
}

static bool add_arena(struct supply *supply, size_t block_bytes) {
    struct buddy *buddy = supply->buddy;
    struct space *space = buddy->space;
    void *start =
        buddy->group.count < buddy->group.capacity && !space->only_arena ? space_map_arena(space) : NULL;
    if (!start)
        return false;
    /* The first huge page holds the tables, so it must be asked for before they are touched. */
    bool is_huge = space->arena_bytes >= HUGE_PAGE_BYTES &&
                   wants_huge_pages(supply, block_bytes, PAGES_PER_HUGE_PAGE) &&
                   space->os->advise_huge_pages(space->os, start, HUGE_PAGE_BYTES, true);
    struct arena *arena = arena_in_mapping(start, space->arena_bytes);
    arena->zone = supply->zone;
    buddy_add_arena(buddy, arena, PAGES_CLEAN);
    if (is_huge) {
        arena->huge_advice = (struct extent){0, PAGES_PER_HUGE_PAGE};
        mark_resident(supply, (struct pages){arena, arena->first_page, PAGES_PER_HUGE_PAGE});
    }
    return true;
}

void supply_remove_arena(struct supply *supply, struct arena *arena) {
    density_judge(&supply->density, supply->buddy->space->os);
    buddy_remove_arena(supply->buddy, arena);
}

bool supply_take_exactly(struct supply *supply, struct pages pages, size_t block_bytes,
                         struct page_history *history) {
    struct extent huge_range = huge_pages_around(pages);
    if (!buddy_take(supply->buddy, pages, history))
        return false;
    supply->recent_page_count += history->clean_count;
    if (history->clean_count && extent_count(huge_range) &&
        wants_huge_pages(supply, block_bytes, extent_count(huge_range))) {
        start_huge_pages(supply, pages, huge_range);
    } else if (block_bytes > DENSE_BLOCK_BYTES && history->clean_count >= pages_count(pages) / 4 * 3 &&
               history->clean_count && is_growing_fast(supply)) {
        density_judge(&supply->density, supply->buddy->space->os);
        density_watch(&supply->density, page_address(pages.arena, pages.first),
                      pages_count(pages) * PAGE_BYTES);
    }
    return true;
}

struct pages supply_take(struct supply *supply, struct page_request request, size_t block_bytes,
                         struct page_history *history) {
    struct pages pages = buddy_find_block(supply->buddy, request);
    if (!pages.arena && add_arena(supply, block_bytes))
        pages = buddy_find_block(supply->buddy, request);
    if (!pages.arena)
        pages = buddy_find_anywhere(supply->buddy, request);
    if (!pages.arena || supply_take_exactly(supply, pages, block_bytes, history))
        return pages;
    pages.end = pages.first + request.min_count; /* The limit may still allow this much. */
    return supply_take_exactly(supply, pages, block_bytes, history) ? pages : (struct pages){0};
}
