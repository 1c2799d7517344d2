/* Buddy system: hands out runs of pages from the arenas of one zone. The caller holds the zone's lock.
 *
 * Runs have exact page counts: what is left of a block goes back at once. A free page is dirty (counted as
 * resident) or clean, and dirty runs are indexed across block boundaries so that they are reused first.
 *
 * Invariants, all verified by buddy_check():
 *  - A free block of order k starts at a multiple of 2^k pages, and has its bit in free_area[k].
 *  - Two free buddies of one order never coexist.
 *  - The free blocks cover exactly the pages in free_pages, each once.
 *  - Only free pages are dirty. Of those, only dirty ones are written. A free page that is not written is
 * zero.
 */
#pragma once

#include "allocator/space.h"

enum page_state {
    PAGES_CLEAN,
    PAGES_RESIDENT, /* Dirty but still zero, as the rest of a fresh huge page is. */
    PAGES_WRITTEN,
};

struct buddy {
    struct space *space;
    struct arena_group group;
    size_t used_page_count, dirty_page_count, section_count;
    size_t free_block_counts[ORDER_COUNT];
};

struct page_request {
    size_t min_count, max_count; /* As many as the run that is found has, within these. */
    size_t alignment_pages;      /* Of the address; a power of two. */
};

/* What buddy_take() found the pages to be. */
struct page_history {
    size_t clean_count;
    struct extent written; /* All pages outside it are zero. */
};

/* Makes all of a new arena's pages free. */
void buddy_add_arena(struct buddy *buddy, struct arena *arena, enum page_state state);
/* For an arena whose pages are all free. */
void buddy_remove_arena(struct buddy *buddy, struct arena *arena);

INLINE bool buddy_arena_is_empty(const struct arena *arena) {
    return arena->free_page_count == arena->end_page - arena->first_page;
}

/* The searches change nothing, and give pages with no arena if they fail. */
/* The best-fitting run of dirty pages. */
struct pages buddy_find_dirty(const struct buddy *buddy, struct page_request request);
/* The lowest block of the smallest order that will do, moved down over any free pages before it. */
struct pages buddy_find_block(const struct buddy *buddy, struct page_request request);
/* Any run that will do. Looks at every arena, so it is for when no more can be mapped. */
struct pages buddy_find_anywhere(const struct buddy *buddy, struct page_request request);

INLINE bool buddy_is_free(struct pages pages) {
    return pages.end <= pages.arena->end_page &&
           bitmap_run_end(pages.arena->free_pages, pages.first, pages.end, true) == pages.end;
}

/* Takes free pages. Fails, changing nothing, if the clean ones among them would pass the limit. */
bool buddy_take(struct buddy *buddy, struct pages pages, struct page_history *history);
/* `state` is not PAGES_CLEAN. */
void buddy_give(struct buddy *buddy, struct pages pages, enum page_state state);

/* Takes free pages out while they are purged, and gives how many are dirty. They stay in the footprint. */
size_t buddy_take_to_purge(struct buddy *buddy, struct pages pages);
/* Ends that. Pages that were purged become clean, and tables that then describe only free pages are purged
 * too. Otherwise each page is as it was. */
void buddy_give_purged(struct buddy *buddy, struct pages pages, bool purged);

const char *buddy_check(const struct buddy *buddy);
