#include "allocator/purge.h"

enum {
    FLOOR_PAGES = 64,
    /* A mebibyte at a time makes the system calls and the searching cheap beside the pages themselves. */
    BATCH_PAGES = 256,
    /* Bounds how long one call holds the process's memory map, and how much is kept from the zone meanwhile.
     */
    STEP_PAGES = 4 * PAGES_PER_HUGE_PAGE,
    /* A fall of up to 24 MiB may stay resident anyway. */
    RIPPLE_PAGES = 6144,
    /* Each holds the zone's lock for some 200 microseconds. */
    SWEEPS_PER_TICK = 8,
    /* After this many ticks nothing is left of any allowance. */
    FULL_DECAY_TICKS = 128,
};

size_t purge_allowance_pages(struct zone *zone) {
    if (space_is_tight(zone->buddy.space))
        return FLOOR_PAGES;
    /* A growing zone is about to use the rest of its newest huge page. */
    return FLOOR_PAGES + zone->allowance.earned_bytes / PAGE_BYTES +
           min_size(zone->supply.recent_page_count / 2, 2 * PAGES_PER_HUGE_PAGE);
}

size_t purge_slack_pages(struct zone *zone) {
    struct allowance *allowance = &zone->allowance;
    size_t live_count = zone->buddy.used_page_count - zone->slabs.empty_count - zone->fit.hole_page_count;
    size_t burst_count = excess(allowance->high_water_page_count, live_count + RIPPLE_PAGES);
    allowance->high_water_page_count = max_size(live_count, allowance->high_water_page_count - burst_count);
    allowance->slack_page_count =
        min_size(excess(allowance->slack_page_count, (burst_count + 1) / 2), live_count / 2);
    return allowance->slack_page_count;
}

bool purge_is_due(struct zone *zone, size_t keep_count) {
    size_t over_count = excess(zone_retained_pages(zone), keep_count);
    size_t stuck_count = zone->allowance.stuck_page_count =
        min_size(zone->allowance.stuck_page_count, over_count);
    return over_count > stuck_count + max_size(BATCH_PAGES, stuck_count / 2);
}

void purge_decay(struct zone *zone, uint64_t tick_count) {
    struct allowance *allowance = &zone->allowance;
    /* Capped, so that a busy spell is forgotten as fast as a quiet one. */
    allowance->earned_bytes =
        min_size(allowance->earned_bytes,
                 2 * PAGE_BYTES * (zone->buddy.used_page_count + zone->buddy.dirty_page_count) + 32 * MIB);
    for (uint64_t tick = 0; tick < min_size(tick_count, FULL_DECAY_TICKS); tick++) {
        allowance->earned_bytes = allowance->earned_bytes / 4 * 3;
        allowance->purged_page_count = allowance->purged_page_count / 4 * 3;
        zone->supply.recent_page_count /= 2;
    }
    allowance->low_water_page_count = zone_retained_pages(zone);
}

static void unmap_arena(struct zone *zone, struct arena *arena) REQUIRES(zone->lock) {
    zone->allowance.purged_page_count += bitmap_count(arena->dirty.bits, 0, arena->end_page);
    supply_remove_arena(&zone->supply, arena);
    zone_unlock(zone);
    space_unmap_arena(zone->buddy.space, arena);
    lock_acquire(&zone->lock);
}

static void unmap_empty_arenas(struct zone *zone, size_t keep_count) REQUIRES(zone->lock) {
    struct arena_group *group = &zone->buddy.group;
    for (size_t number = group->end_number; number-- && (group->count > 1 || !keep_count);) {
        struct arena *arena = group->arenas[number];
        if (arena && buddy_arena_is_empty(arena) &&
            bitmap_count(arena->dirty.bits, 0, arena->end_page) <=
                excess(zone_retained_pages(zone), keep_count))
            unmap_arena(zone, arena);
    }
}

/* Widens a range over free pages to multiples of `unit`, at each end where that can be done. */
static struct pages widen(struct pages pages, size_t unit) {
    struct pages below = {pages.arena, round_down(pages.first, unit), pages.first};
    struct pages above = {pages.arena, pages.end, round_up(pages.end, unit)};
    return (struct pages){pages.arena, buddy_is_free(below) ? below.first : pages.first,
                          buddy_is_free(above) ? above.end : pages.end};
}

static bool purge_pages(struct zone *zone, struct pages dirty) REQUIRES(zone->lock) {
    struct buddy *buddy = &zone->buddy;
    struct os *os = buddy->space->os;
    /* The kernel purges whole pages of its own. It frees a page table only if one call covers all of it. */
    size_t os_page_count = os->page_bytes / PAGE_BYTES;
    struct pages pages = widen(widen(dirty, os_page_count), PAGES_PER_HUGE_PAGE);
    struct extent inner = extent_inner((struct extent){pages.first, pages.end}, os_page_count);
    pages = (struct pages){pages.arena, inner.first, inner.end};
    if (inner.first >= min_size(inner.end, dirty.end) || inner.end <= dirty.first)
        return false;

    supply_end_huge_pages(&zone->supply, pages);
    size_t dirty_count = buddy_take_to_purge(buddy, pages);
    zone->allowance.purging_page_count = pages_count(pages);
    zone_unlock(zone);
    bool purged = os->purge(os, page_address(pages.arena, pages.first), pages_count(pages) * PAGE_BYTES);
    lock_acquire(&zone->lock);
    zone->allowance.purging_page_count = 0;
    buddy_give_purged(buddy, pages, purged);
    if (purged) {
        zone->allowance.purged_page_count += dirty_count;
        pages.arena->unswept_page_count += dirty_count;
        buddy->space->purged_bytes += dirty_count * PAGE_BYTES;
    }
    return purged;
}

static bool is_over(struct zone *zone, size_t keep_count) REQUIRES(zone->lock) {
    return zone_retained_pages(zone) > keep_count;
}

/* Purges whole multiples of `unit` pages. */
static void purge_runs(struct zone *zone, struct arena *arena, unsigned key, size_t keep_count, size_t unit)
    REQUIRES(zone->lock) {
    for (struct extent run = {0, 0};
         is_over(zone, keep_count) && (run = extents_next(&arena->dirty, key, run.end)).end;) {
        struct extent inner = extent_inner(run, unit);
        /* From the top, because allocation starts at the bottom. */
        for (size_t end = inner.end; end > inner.first && is_over(zone, keep_count);) {
            size_t count = min_size(round_up(zone_retained_pages(zone) - keep_count, unit), STEP_PAGES);
            struct pages part = {arena, max_size(inner.first, excess(end, count)), end};
            if (!buddy_is_free(part) || !purge_pages(zone, part))
                break;
            end = min_size(part.first, bitmap_run_start(arena->dirty.bits, end, inner.first, false));
        }
    }
}

/* Longest runs first: they cost the fewest calls. */
static void purge_dirty(struct zone *zone, size_t keep_count, size_t unit) REQUIRES(zone->lock) {
    const struct arena_group *group = &zone->buddy.group;
    for (unsigned key = KEY_COUNT - 1; key >= extents_key(dirty_run_shape, unit); key--)
        for (size_t number = 0; is_over(zone, keep_count) &&
                                (number = sets_next(&group->by_dirty_run, key, number)) != NOT_FOUND;
             number++)
            purge_runs(zone, group->arenas[number], key, keep_count, unit);
}

/* Empty slabs and the pages in holes are reused at less cost than the buddy's, so they are handed over only
 * as far as purging the buddy's would not be enough. */
static void hand_over(struct zone *zone, size_t keep_count) REQUIRES(zone->lock) {
    while (zone->slabs.empty_count + zone->fit.hole_page_count > keep_count) {
        if (!slabs_release_empty(&zone->slabs))
            fit_release_holes(&zone->fit);
        zone_unlock(zone); /* Other threads get a turn between arenas. */
        lock_acquire(&zone->lock);
    }
}

void purge_zone(struct zone *zone, size_t keep_count) {
    lock_acquire(&zone->purge_lock);
    lock_acquire(&zone->lock);
    if (!keep_count || !zone->supply.recent_page_count || zone_retained_pages(zone) > keep_count + STEP_PAGES)
        zone_release_lanes(zone);
    hand_over(zone, keep_count);
    if (!zone->buddy.space->only_arena) {
        unmap_empty_arenas(zone, keep_count);
        /* A huge page that is purged whole is freed at once, and can come back in one fault. */
        if (keep_count >= STEP_PAGES)
            purge_dirty(zone, keep_count, PAGES_PER_HUGE_PAGE);
        purge_dirty(zone, keep_count, 1);
    }
    zone->allowance.stuck_page_count = excess(zone_retained_pages(zone), keep_count);
    zone_unlock(zone);
    lock_release(&zone->purge_lock);
}

bool purge_sweep_tables(struct zone *zone) {
    const struct arena_group *group = &zone->buddy.group;
    unsigned swept_count = 0;
    lock_acquire(&zone->lock);
    for (size_t number = 0; number < group->end_number && swept_count < SWEEPS_PER_TICK; number++) {
        struct arena *arena = group->arenas[number];
        if (!arena || arena->unswept_page_count < arena->first_page)
            continue;
        supply_end_huge_pages(&zone->supply, (struct pages){arena, 0, arena->first_page});
        arena_sweep_tables(arena, zone->buddy.space->os);
        swept_count++;
        zone_unlock(zone);
        lock_acquire(&zone->lock);
    }
    zone_unlock(zone);
    return swept_count == SWEEPS_PER_TICK;
}
