#include "allocator/zone.h"

#include "allocator/mistake.h"

enum {
    /* What the slab and fit tiers take from the buddy at a time. A lane takes more, to keep its blocks
       together. */
    CHUNK_PAGES = 16,
    LANE_CHUNK_PAGES = 64,
    /* Fewer spare pages or sparse slabs than this are not worth another tier's trouble. */
    WORTH_SHARING_PAGES = 64,
    /* Linking a batch touches its pages. A caller should not wait for many that it has not asked for. */
    FAULTS_PER_CALL = 1,
    PLENTY_PAGES = 2048,
    /* A zone is growing once a mebibyte more has been fresh than reused. */
    GROWING_STREAK = 256,
    MAX_STREAK = 4 * GROWING_STREAK,
    /* Reuse saves a fault, but earns only this fraction of what a fault does, or light traffic would hoard.
     */
    REUSE_EARNING_DIVISOR = 16,
};

enum tier { TIER_SLAB, TIER_FIT, TIER_RUN };

static enum tier tier_of(unsigned bin) {
    if (bin >= FIRST_PAGE_BIN)
        return TIER_RUN;
    return bin >= FIRST_FIT_BIN ? TIER_FIT : TIER_SLAB;
}

static void carve_tables(struct zone *zone, struct carver *carver, size_t arena_capacity) {
    if (arena_capacity > 1)
        zone->depots = carve(carver, BIN_COUNT * sizeof(struct depot), _Alignof(struct depot));
    arena_group_carve(&zone->buddy.group, carver, arena_capacity);
}

size_t zone_bytes(size_t arena_capacity) {
    struct zone scratch;
    struct carver carver = {sizeof scratch};
    carve_tables(&scratch, &carver, arena_capacity);
    return carver.next;
}

struct zone *zone_init(void *memory, struct space *space, size_t arena_capacity) {
    struct zone *zone = memory;
    carve_tables(zone, &(struct carver){(uintptr_t)(zone + 1)}, arena_capacity);
    lock_init(&zone->lock, space->os);
    lock_init(&zone->purge_lock, space->os);
    zone->buddy.space = space;
    zone->fit.buddy = zone->supply.buddy = &zone->buddy;
    zone->supply.zone = zone;
    slabs_init(&zone->slabs, &zone->buddy);
    return zone;
}

static void set_streak(struct zone *zone, size_t streak) {
    zone->fresh_streak = min_size(streak, MAX_STREAK);
    if (PEEK(zone->is_growing) != (streak >= GROWING_STREAK))
        POKE(zone->is_growing, streak >= GROWING_STREAK);
}

static void note_reuse(struct zone *zone, size_t size_bytes) {
    zone->allowance.earned_bytes += size_bytes / REUSE_EARNING_DIVISOR;
    set_streak(zone, excess(zone->fresh_streak, size_bytes / PAGE_BYTES));
}

static void note_taken(struct zone *zone, struct pages pages, const struct page_history *history)
    REQUIRES(zone->lock) {
    size_t reused_count = extent_count(history->written), fresh_count = pages_count(pages) - reused_count;
    size_t refault_count = min_size(fresh_count, zone->allowance.purged_page_count);
    zone->allowance.purged_page_count -= refault_count;
    if (zone_retained_pages(zone) > PLENTY_PAGES + pages_count(pages))
        zone->allowance.slack_page_count += refault_count;
    zone->allowance.earned_bytes += 2 * refault_count * PAGE_BYTES;
    set_streak(zone, zone->fresh_streak + fresh_count);
    note_reuse(zone, reused_count * PAGE_BYTES);
}

/* Moves some of what other tiers hold unused to the buddy. False if they hold too little. */
static bool share_spare_pages(struct zone *zone, enum tier taker) {
    if (taker != TIER_SLAB && zone->slabs.empty_count >= WORTH_SHARING_PAGES)
        return slabs_release_empty(&zone->slabs);
    return taker != TIER_FIT && zone->fit.hole_page_count >= WORTH_SHARING_PAGES &&
           fit_release_holes(&zone->fit);
}

static struct pages take_resident(struct zone *zone, struct page_request request, enum tier taker,
                                  struct page_history *history) {
    struct pages pages;
    do
        pages = buddy_find_dirty(&zone->buddy, request);
    while (!pages.arena && share_spare_pages(zone, taker));
    return pages.arena && buddy_take(&zone->buddy, pages, history) ? pages : (struct pages){0};
}

/* Lets the slab or fit tier give at least one block of `bin`. */
static bool supply_tier(struct zone *zone, unsigned bin, unsigned lane) REQUIRES(zone->lock) {
    enum tier tier = tier_of(bin);
    size_t min_count = pages_for(bin_bytes(bin));
    struct page_request request = {min_count, min_count - 1 + (lane ? LANE_CHUNK_PAGES : CHUNK_PAGES), 1};
    struct page_history history;
    struct pages pages = take_resident(zone, request, tier, &history);
    if (!pages.arena && tier == TIER_SLAB && zone->slabs.sparse_count >= WORTH_SHARING_PAGES &&
        slabs_convert(&zone->slabs, bin))
        return true;
    if (!pages.arena)
        pages = supply_take(&zone->supply, request, bin_bytes(bin), &history);
    if (!pages.arena)
        return tier == TIER_SLAB && slabs_convert(&zone->slabs, bin);
    note_taken(zone, pages, &history);
    zone->will_fault[tier][lane] = history.clean_count > 0;
    if (tier == TIER_SLAB)
        slabs_supply(&zone->slabs, lane, pages);
    else
        fit_supply(&zone->fit, lane, pages);
    return true;
}

/* Whether the tier has little left for this bin but pages that are not resident. */
static bool would_fault(const struct zone *zone, unsigned bin, unsigned lane) {
    const struct arena_group *group = &zone->buddy.group;
    if (tier_of(bin) == TIER_SLAB)
        return zone->will_fault[TIER_SLAB][lane] && !zone->slabs.empty_count;
    return zone->will_fault[TIER_FIT][lane] &&
           !(group->by_hole.keys >> extents_key(hole_shape, bin_bytes(bin) / FIT_GRANULE_BYTES));
}

static size_t take_from_tier(struct zone *zone, unsigned bin, unsigned lane, void **blocks,
                             size_t wanted_count) {
    if (would_fault(zone, bin, lane))
        wanted_count = min_size(wanted_count, max_size(1, FAULTS_PER_CALL * (PAGE_BYTES / bin_bytes(bin))));
    size_t count = 0, spare_count = zone->slabs.empty_count + zone->fit.hole_page_count;
    if (tier_of(bin) == TIER_SLAB)
        count = slabs_take(&zone->slabs, bin, lane, blocks, wanted_count);
    else
        while (count < wanted_count && (blocks[count] = fit_take(&zone->fit, bin, lane)))
            count++;
    note_reuse(zone, (spare_count - zone->slabs.empty_count - zone->fit.hole_page_count) * PAGE_BYTES);
    zone->out_counts[bin] += count;
    return count;
}

size_t zone_take_blocks(struct zone *zone, unsigned bin, unsigned lane, void **blocks, size_t wanted_count) {
    if (tier_of(bin) == TIER_RUN) {
        struct run_request request = {
            .page_count = bin_bytes(bin) / PAGE_BYTES, .alignment_pages = 1, .bin = bin};
        blocks[0] = zone_take_run(zone, request, &(struct extent){0});
        return blocks[0] != NULL;
    }
    size_t count;
    do
        count = take_from_tier(zone, bin, lane, blocks, wanted_count);
    while (!count && supply_tier(zone, bin, lane));
    return count;
}

struct pages zone_take_slabs(struct zone *zone, unsigned bin, unsigned lane, size_t max_count) {
    size_t empty_count = zone->slabs.empty_count;
    if (would_fault(zone, bin, lane))
        max_count = min_size(max_count, FAULTS_PER_CALL);
    struct pages run = slabs_take_whole(&zone->slabs, bin, lane, max_count);
    note_reuse(zone, (empty_count - zone->slabs.empty_count) * PAGE_BYTES);
    zone->out_counts[bin] += pages_count(run) * slots_per_slab(bin);
    return run;
}

static void count_run(struct zone *zone, unsigned bin, size_t page_count, ptrdiff_t sign) {
    if (bin == BIN_NONE)
        zone->internal_page_count += (size_t)sign * page_count;
    else
        zone->out_counts[bin] += (size_t)sign;
    if (bin == BIN_RUN)
        zone->run_page_count += (size_t)sign * page_count;
}

static void mark_run(struct zone *zone, struct pages pages, unsigned bin) {
    pages.arena->descriptors[pages.first].run_page_count = (uint32_t)pages_count(pages);
    arena_mark_block(pages.arena, pages.first * PAGE_BYTES, bin);
    count_run(zone, bin, pages_count(pages), 1);
}

static struct pages pages_of_run(const struct zone *zone, const void *run) {
    struct arena *arena = space_arena_of(zone->buddy.space, run);
    size_t first = arena_offset(arena, run) / PAGE_BYTES;
    return (struct pages){arena, first, first + arena->descriptors[first].run_page_count};
}

void *zone_take_run(struct zone *zone, struct run_request request, struct extent *written) {
    struct page_request exact = {request.page_count, request.page_count, request.alignment_pages},
                        roomy = exact;
    struct page_history history;
    struct pages pages = {0};
    if (request.room_page_count) {
        roomy.min_count = roomy.max_count = request.page_count + request.room_page_count;
        pages = buddy_find_dirty(&zone->buddy, roomy);
        pages.end = pages.first + request.page_count;
    }
    if (!pages.arena || !buddy_take(&zone->buddy, pages, &history))
        pages = take_resident(zone, exact, TIER_RUN, &history);
    if (!pages.arena)
        pages = supply_take(&zone->supply, exact, request.page_count * PAGE_BYTES, &history);
    if (!pages.arena)
        return NULL;
    note_taken(zone, pages, &history);
    mark_run(zone, pages, request.bin);
    *written = (struct extent){(history.written.first - pages.first) * PAGE_BYTES,
                               (history.written.end - pages.first) * PAGE_BYTES};
    return page_address(pages.arena, pages.first);
}

static bool give_run(struct zone *zone, void *run, unsigned bin) {
    struct pages pages = pages_of_run(zone, run);
    if (bin_of_start(pages.arena->bins, pages.arena->starts, pages.first * PAGE_BYTES) != bin)
        return false;
    count_run(zone, bin, pages_count(pages), -1);
    pages.arena->descriptors[pages.first].run_page_count = 0;
    arena_mark_block(pages.arena, pages.first * PAGE_BYTES, BIN_NONE);
    buddy_give(&zone->buddy, pages, PAGES_WRITTEN);
    return true;
}

void zone_give_internal_run(struct zone *zone, void *run) {
    give_run(zone, run, BIN_NONE);
}

size_t zone_give_blocks(struct zone *zone, unsigned bin, void *const *blocks, size_t count) {
    size_t given = 0;
    for (size_t step = 1; step && given < count; given += step) {
        struct arena *arena = space_arena_of(zone->buddy.space, blocks[given]);
        if (tier_of(bin) == TIER_SLAB)
            step = slabs_give(&zone->slabs, arena, blocks + given, count - given);
        else if (tier_of(bin) == TIER_FIT)
            step = fit_give(&zone->fit, arena, blocks[given], bin);
        else
            step = give_run(zone, blocks[given], bin);
    }
    if (tier_of(bin) != TIER_RUN)
        zone->out_counts[bin] -= given;
    return given;
}

static bool resize_run(struct zone *zone, void *run, unsigned old_bin, unsigned new_bin, size_t page_count)
    REQUIRES(zone->lock) {
    struct pages old = pages_of_run(zone, run), added = {old.arena, old.end, old.first + page_count};
    struct page_history history;
    if (added.end < old.end)
        buddy_give(&zone->buddy, (struct pages){old.arena, added.end, old.end}, PAGES_WRITTEN);
    else if (buddy_is_free(added) &&
             supply_take_exactly(&zone->supply, added, page_count * PAGE_BYTES, &history))
        note_taken(zone, added, &history);
    else
        return false;
    count_run(zone, old_bin, pages_count(old), -1);
    mark_run(zone, (struct pages){old.arena, old.first, added.end}, new_bin);
    return true;
}

bool zone_resize(struct zone *zone, void *block, unsigned old_bin, unsigned new_bin, size_t new_bytes) {
    if (tier_of(old_bin) == TIER_RUN)
        return resize_run(zone, block, old_bin, new_bin, new_bytes / PAGE_BYTES);
    if (!fit_resize(&zone->fit, space_arena_of(zone->buddy.space, block), block, old_bin, new_bin))
        return false;
    zone->out_counts[old_bin]--;
    zone->out_counts[new_bin]++;
    return true;
}

void zone_release_lanes(struct zone *zone) {
    slabs_release_reserves(&zone->slabs);
    fit_release_tails(&zone->fit);
}
