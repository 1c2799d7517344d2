/* A zone: some arenas, with a buddy system and the slab, fit and run tiers on them, under one lock.
 *
 * A heap starts with one zone and adds more, up to one for each processor, as threads meet on the lock.
 * Threads own no zone: a block goes back to the zone of its arena, whoever frees it.
 *
 * Memory that is resident but unused is reused before any is faulted in, whichever tier had it last.
 */
#pragma once

#include "allocator/depot.h"
#include "allocator/fit.h"
#include "allocator/slab.h"
#include "allocator/supply.h"

/* What a zone has earned the right to keep resident while unused. purge.c spends and decays it. */
struct allowance {
    size_t earned_bytes;
    size_t purged_page_count;     /* Lately; faulting these in again is what earns most. */
    size_t low_water_page_count;  /* The least that was retained since the last tick. */
    size_t slack_page_count;      /* Faulted in again while plenty was retained, but in the wrong shapes. */
    size_t high_water_page_count; /* In use, as far as the slack has not yet paid for the fall since. */
    size_t stuck_page_count;      /* What the last purge could not get rid of. */
    size_t purging_page_count;    /* Out of the buddy just now, to be purged. */
};

struct zone {
    struct lock lock;
    _Atomic(const void *) last_taker; /* Read without the lock. */
    struct buddy buddy;
    struct fit fit;
    struct supply supply;
    struct allowance allowance;
    size_t fresh_streak; /* Rises as untouched memory is handed out, and falls as memory is reused. */
    bool will_fault[2][LANE_COUNT]; /* Whether a lane's slab reserve and its fit tail are not yet resident. */
    size_t run_page_count;          /* In blocks of BIN_RUN. */
    size_t internal_page_count;     /* In runs of BIN_NONE, which the allocator uses itself. */
    size_t out_counts[BIN_COUNT];
    struct slabs slabs;
    struct lock purge_lock; /* Held while pages are out of the buddy to be purged. */

    /* Read without the lock. */
    _Alignas(64) struct depot *depots; /* One for each bin; NULL in a caller's memory. */
    atomic_bool is_growing;
    _Alignas(64) atomic_size_t retained_hint; /* zone_retained_pages(), as of the last zone_unlock(). */
    _Atomic uint64_t active_ns;
};

struct run_request {
    size_t page_count, alignment_pages;
    size_t room_page_count; /* If there is a choice, this many free pages should follow. */
    unsigned bin;
};

/* The bytes that zone_init() needs, aligned to 128 and zero. */
size_t zone_bytes(size_t arena_capacity);
struct zone *zone_init(void *memory, struct space *space, size_t arena_capacity);

/* Resident pages that hold no block: the buddy's dirty ones, empty slabs, and those inside holes. */
INLINE size_t zone_retained_pages(struct zone *zone) REQUIRES(zone->lock) {
    return zone->buddy.dirty_page_count + zone->slabs.empty_count + zone->fit.hole_page_count;
}

INLINE void zone_unlock(struct zone *zone) RELEASES(zone->lock) {
    size_t retained_count = zone_retained_pages(zone);
    POKE(zone->retained_hint, retained_count);
    zone->allowance.low_water_page_count = min_size(zone->allowance.low_water_page_count, retained_count);
    lock_release(&zone->lock);
}

/* Takes up to `wanted_count` blocks of any bin but BIN_RUN. 0 means that memory is short. */
size_t zone_take_blocks(struct zone *zone, unsigned bin, unsigned lane, void **blocks, size_t wanted_count)
    REQUIRES(zone->lock);
/* See slabs_take_whole(). */
struct pages zone_take_slabs(struct zone *zone, unsigned bin, unsigned lane, size_t max_count)
    REQUIRES(zone->lock);
/* Gives back this zone's blocks, all of one bin. Returns how many: it stops at one that is not out. */
size_t zone_give_blocks(struct zone *zone, unsigned bin, void *const *blocks, size_t count)
    REQUIRES(zone->lock);

/* `written` is set to the bytes of the run outside which it is zero. */
void *zone_take_run(struct zone *zone, struct run_request request, struct extent *written)
    REQUIRES(zone->lock);
void zone_give_internal_run(struct zone *zone, void *run) REQUIRES(zone->lock);

/* Changes a fit block or a run, where it stands, to `new_bytes`, which is what `new_bin` of its tier has. */
bool zone_resize(struct zone *zone, void *block, unsigned old_bin, unsigned new_bin, size_t new_bytes)
    REQUIRES(zone->lock);

/* Makes the lanes' reserves and tails available to all. */
void zone_release_lanes(struct zone *zone) REQUIRES(zone->lock);
