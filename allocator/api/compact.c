#include "allocator/api/compact.h"

/* Packing leaves less than the largest fit block unused, which is a quarter of this. */
#define WINDOW_PAGES (4 * FIT_MAX_BYTES / PAGE_BYTES)
#define WINDOW_GRANULES (WINDOW_PAGES * GRANULES_PER_PAGE)

enum { PACKING_LANE = LANE_COUNT - 1 };

static bool slab_is_sparse(const struct arena *arena, size_t page) {
    unsigned bin = PEEK(arena->bins[page * CELLS_PER_PAGE]);
    size_t block_count =
        (size_t)arena->descriptors[page].slab.out_count + arena->descriptors[page].slab.lodger_count;
    return 4 * block_count <= 3 * (PAGE_BYTES / bin_bytes(bin));
}

/* The slab's own choice of page decides, so a block is taken to see where it would be. */
static void *take_from_other_slab(struct zone *zone, const void *block, unsigned bin) REQUIRES(zone->lock) {
    void *taken;
    size_t own_page_count = zone->slabs.page_counts[bin], empty_count = zone->slabs.empty_count;
    if (!slabs_take(&zone->slabs, bin, 0, &taken, 1))
        return NULL;
    zone->out_counts[bin]++;
    bool is_new_slab = zone->slabs.page_counts[bin] > own_page_count || zone->slabs.empty_count < empty_count;
    if (!is_new_slab && (uintptr_t)taken / PAGE_BYTES != (uintptr_t)block / PAGE_BYTES)
        return taken;
    zone_give_blocks(zone, bin, &taken, 1);
    return NULL;
}

static size_t unused_granules(const struct arena *arena, size_t first_page, size_t end_granule) {
    return bitmap_count(arena->holes.bits, first_page * GRANULES_PER_PAGE, end_granule) +
           bitmap_count(arena->free_pages, first_page, end_granule / GRANULES_PER_PAGE) * GRANULES_PER_PAGE;
}

/* Whether a hole shares a page with the block, and over a quarter of its window is unused. One with nothing
 * unused before it is packed already, as those of the last window are. */
static bool fit_block_is_stranded(const struct arena *arena, size_t offset, unsigned bin) {
    /* Windows are aligned by address, which an arena in a caller's memory is not. */
    size_t page = offset / PAGE_BYTES,
           place = (uintptr_t)page_address(arena, page) / PAGE_BYTES % WINDOW_PAGES;
    size_t window = excess(page, place), end_page = min_size(page + WINDOW_PAGES - place, arena->end_page);
    return unused_granules(arena, page, pages_for(offset + bin_bytes(bin)) * GRANULES_PER_PAGE) &&
           unused_granules(arena, window, offset / FIT_GRANULE_BYTES) &&
           unused_granules(arena, window, end_page * GRANULES_PER_PAGE) > WINDOW_GRANULES / 4;
}

static bool open_window(struct zone *zone) REQUIRES(zone->lock) {
    struct page_request request = {WINDOW_PAGES, WINDOW_PAGES, WINDOW_PAGES};
    struct page_history history;
    struct pages pages = buddy_find_dirty(&zone->buddy, request);
    if (!pages.arena || !buddy_take(&zone->buddy, pages, &history))
        pages = supply_take(&zone->supply, request, FIT_MAX_BYTES, &history);
    if (pages.arena)
        fit_supply(&zone->fit, PACKING_LANE, pages);
    return pages.arena;
}

static void *take_packed(struct zone *zone, unsigned bin) REQUIRES(zone->lock) {
    struct granules *tail = &zone->fit.tails[PACKING_LANE];
    size_t count = bin_bytes(bin) / FIT_GRANULE_BYTES;
    if (tail->end - tail->first < count && !open_window(zone))
        return NULL;
    size_t offset = tail->first * FIT_GRANULE_BYTES;
    tail->first += count;
    arena_mark_block(tail->arena, offset, bin);
    zone->out_counts[bin]++;
    return tail->arena->base + offset;
}

/* With no window to be had, blocks gather in the lowest holes until one is free. */
static void *take_lower(struct zone *zone, const void *block, unsigned bin) REQUIRES(zone->lock) {
    enum fit_policy policy = zone->fit.policy;
    zone->fit.policy = FIT_FIRST;
    void *taken = NULL;
    bool is_taken = zone_take_blocks(zone, bin, 0, &taken, 1);
    zone->fit.policy = policy;
    if (!is_taken)
        return NULL;
    size_t new_number = space_arena_of(zone->buddy.space, taken)->number;
    size_t old_number = space_arena_of(zone->buddy.space, block)->number;
    if (new_number == old_number ? (uintptr_t)taken < (uintptr_t)block : new_number < old_number)
        return taken;
    zone_give_blocks(zone, bin, &taken, 1);
    return NULL;
}

static bool is_badly_placed(struct zone *zone, const void *block, unsigned bin) REQUIRES(zone->lock) {
    const struct arena *arena = space_arena_of(zone->buddy.space, block);
    size_t offset = arena_offset(arena, block);
    if (bin < FIRST_FIT_BIN)
        return slab_is_sparse(arena, offset / PAGE_BYTES);
    return bin < FIRST_PAGE_BIN && fit_block_is_stranded(arena, offset, bin);
}

bool compact_would_help(struct zone *zone, const void *block, unsigned bin) {
    if (!is_badly_placed(zone, block, bin))
        return false;
    if (bin >= FIRST_FIT_BIN)
        return true;
    void *taken = take_from_other_slab(zone, block, bin);
    return taken && zone_give_blocks(zone, bin, &taken, 1);
}

void *compact_take(struct zone *zone, const void *block, unsigned bin) {
    if (!is_badly_placed(zone, block, bin))
        return NULL;
    if (bin < FIRST_FIT_BIN)
        return take_from_other_slab(zone, block, bin);
    void *taken = take_packed(zone, bin);
    return taken ? taken : take_lower(zone, block, bin);
}
