/* Gets a zone fresh pages: from the buddy's clean blocks, or from a new arena, and on huge pages where the
 * zone is growing fast and densely. The caller holds the zone's lock.
 *
 * Invariant: an arena has one range at most that is advised to use huge pages, and none of its free pages is
 * clean. So the advice adds few mappings, and khugepaged has no hole to fill.
 */
#pragma once

#include "allocator/buddy.h"
#include "allocator/density.h"

#define PAGES_PER_HUGE_PAGE (HUGE_PAGE_BYTES / PAGE_BYTES)

struct supply {
    struct buddy *buddy;
    struct zone *zone;
    size_t recent_page_count; /* Fresh pages taken; the zone's tick halves it. */
    struct density density;
};

/* `block_bytes` is the size of the blocks that the pages are for. */
struct pages supply_take(struct supply *supply, struct page_request request, size_t block_bytes,
                         struct page_history *history);
/* The same for given free pages. */
bool supply_take_exactly(struct supply *supply, struct pages pages, size_t block_bytes,
                         struct page_history *history);

/* Call it before purging any of `pages`. */
void supply_end_huge_pages(struct supply *supply, struct pages pages);
/* Takes an empty arena out of the zone. The caller then unmaps it. */
void supply_remove_arena(struct supply *supply, struct arena *arena);
