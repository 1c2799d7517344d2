#include "allocator/heap.h"

#include "allocator/purge.h"

#include <string.h>

/* 128 GiB. A larger heap spills into further zones. */
enum { ARENAS_PER_ZONE = 4096 };

/* With no thread to purge later, this is all that a program that makes no further call may be left holding.
 */
#define UNATTENDED_MAX_BYTES (27 * MIB)
/* A zone is worth moving to if it retains this much and nobody has taken from it for this long. */
#define WORTH_MOVING_PAGES (4 * MIB / PAGE_BYTES)
#define QUIET_NS (2 * MILLISECOND_NS)
/* Asking the control group takes tens of microseconds, and a small heap has little to give back. */
#define SCARCITY_INTERVAL_NS (500 * MILLISECOND_NS)
#define SCARCITY_MIN_FOOTPRINT_BYTES (4 * MIB)

#define SLOTS_BYTES (ARENA_SLOT_COUNT * sizeof(uintptr_t))

static size_t zone_mapping_bytes(const struct heap *heap) {
    return round_up(zone_bytes(ARENAS_PER_ZONE), heap->space.os->page_bytes);
}

static void add_zone(struct heap *heap, struct zone *zone) {
    zone->fit.policy = heap->fit_policy;
    heap->zones[PEEK(heap->zone_count)] = zone;
    atomic_fetch_add_explicit(&heap->zone_count, 1, memory_order_release);
}

static void init_common(struct heap *heap, struct os *os) {
    heap->space.os = os;
    POKE(heap->space.limit_bytes, SIZE_MAX);
    lock_init(&heap->space.lock, os);
    lock_init(&heap->zones_lock, os);
    huge_init(&heap->huge, &heap->space);
    POKE(heap->ticked_ns, os->now_ns(os));
    POKE(heap->scarcity_checked_ns, PEEK(heap->ticked_ns));
}

bool heap_init(struct heap *heap, struct os *os, size_t arena_bytes) {
    init_common(heap, os);
    char *memory = space_map(&heap->space, NULL, SLOTS_BYTES + zone_mapping_bytes(heap), os->page_bytes);
    if (!memory)
        return false;
    heap->space.arena_slots = (atomic_uintptr_t *)memory;
    heap->space.arena_bytes = arena_bytes;
    POKE(heap->space.huge_pages_wanted, true);
    heap->run_max_bytes = arena_bytes / 4;
    add_zone(heap, zone_init(memory + SLOTS_BYTES, &heap->space, ARENAS_PER_ZONE));
    return true;
}

bool heap_init_in_memory(struct heap *heap, struct os *os, void *memory, size_t size_bytes) {
    struct carver carver = {(uintptr_t)memory};
    void *zone_memory = carve(&carver, zone_bytes(1), _Alignof(struct depot));
    void *pages = carve(&carver, 0, PAGE_BYTES);
    size_t pages_bytes =
        min_size(excess((uintptr_t)memory + size_bytes, carver.next), (ARENA_MAX_PAGES - 1) * PAGE_BYTES);
    struct arena *arena = arena_in_memory(pages, pages_bytes);
    if (!arena)
        return false;
    init_common(heap, os);
    heap->space.only_arena = arena;
    heap->run_max_bytes = pages_bytes;
    arena->zone = zone_init(memset(zone_memory, 0, zone_bytes(1)), &heap->space, 1);
    buddy_add_arena(&arena->zone->buddy, arena, PAGES_WRITTEN);
    add_zone(heap, arena->zone);
    return true;
}

void heap_destroy(struct heap *heap) {
    if (heap->space.only_arena)
        return;
    huge_destroy(&heap->huge);
    for (size_t i = heap_zone_count(heap); i--;) {
        FOR_EACH_ARENA(&heap->zones[i]->buddy.group, arena) {
            space_unmap_arena(&heap->space, arena);
        }
        if (i)
            space_unmap(&heap->space, heap->zones[i], zone_mapping_bytes(heap));
    }
    space_unmap(&heap->space, heap->space.arena_slots, SLOTS_BYTES + zone_mapping_bytes(heap));
}

void heap_set_fit_policy(struct heap *heap, enum fit_policy policy) {
    lock_acquire(&heap->zones_lock);
    heap->fit_policy = policy;
    for (size_t i = 0; i < heap_zone_count(heap); i++) {
        struct zone *zone = heap->zones[i];
        lock_acquire(&zone->lock);
        zone->fit.policy = policy;
        zone_unlock(zone);
    }
    lock_release(&heap->zones_lock);
}

/* A new zone while there are fewer than `limit`, and otherwise each in turn. */
static COLD struct zone *another_zone(struct heap *heap, size_t limit) {
    lock_acquire(&heap->zones_lock);
    size_t count = heap_zone_count(heap), chosen = ++heap->zone_turn % count;
    void *memory = count < min_size(limit, ZONE_MAX_COUNT) && !heap->space.only_arena &&
                           !PEEK(heap->zones_lock.forking_thread)
                       ? space_map(&heap->space, NULL, zone_mapping_bytes(heap), heap->space.os->page_bytes)
                       : NULL;
    if (memory) {
        add_zone(heap, zone_init(memory, &heap->space, ARENAS_PER_ZONE));
        chosen = count;
    }
    lock_release(&heap->zones_lock);
    return heap->zones[chosen];
}

/* Locks the caller's zone. Having to wait for one that another thread also takes from is a reason to move. */
INLINE struct zone *lock_home(struct heap *heap, struct zone **home) UNCHECKED_LOCKING {
    struct zone *zone = *home;
    if (UNLIKELY(!lock_try(&zone->lock))) {
        if (PEEK(zone->last_taker) != home)
            zone = *home = another_zone(heap, heap->space.os->cpu_count);
        lock_acquire(&zone->lock);
    }
    POKE(zone->last_taker, home);
    return zone;
}

/* The zone to try after `tried_count` have failed: each of them, and then a new one if all are full. */
static COLD struct zone *lock_fallback(struct heap *heap, size_t tried_count) UNCHECKED_LOCKING {
    size_t count = heap_zone_count(heap);
    struct zone *zone = heap->zones[min_size(tried_count, count - 1)];
    lock_acquire(&zone->lock);
    if (tried_count < count)
        return zone;
    bool is_full = zone->buddy.group.count == ARENAS_PER_ZONE;
    zone_unlock(zone);
    if (!is_full || tried_count > count)
        return NULL;
    zone = another_zone(heap, count + 1);
    lock_acquire(&zone->lock);
    return zone;
}

size_t heap_take_blocks(struct heap *heap, struct zone **home, unsigned bin, unsigned lane, void **blocks,
                        size_t wanted_count) UNCHECKED_LOCKING {
    size_t tried_count = 0;
    for (struct zone *zone = lock_home(heap, home); zone; zone = lock_fallback(heap, tried_count++)) {
        size_t count = zone_take_blocks(zone, bin, lane, blocks, wanted_count);
        zone_unlock(zone);
        if (LIKELY(count)) {
            *home = zone;
            return count;
        }
    }
    return 0;
}

struct pages heap_take_slabs(struct heap *heap, struct zone **home, unsigned bin, unsigned lane,
                             size_t max_count) UNCHECKED_LOCKING {
    struct zone *zone = lock_home(heap, home);
    struct pages run = zone_take_slabs(zone, bin, lane, max_count);
    zone_unlock(zone);
    return run;
}

void *heap_take_run(struct heap *heap, struct zone **home, struct run_request request,
                    struct extent *written) UNCHECKED_LOCKING {
    size_t tried_count = 0;
    for (struct zone *zone = lock_home(heap, home); zone; zone = lock_fallback(heap, tried_count++)) {
        void *run = zone_take_run(zone, request, written);
        zone_unlock(zone);
        if (LIKELY(run))
            return run;
    }
    return NULL;
}

void heap_review_home(struct heap *heap, struct zone **home, uint64_t now_ns) {
    size_t count = heap_zone_count(heap);
    if (count > 1 && PEEK((*home)->is_growing) && PEEK((*home)->retained_hint) < WORTH_MOVING_PAGES)
        for (size_t i = 0; i < count; i++) {
            struct zone *zone = heap->zones[i];
            if (PEEK(zone->retained_hint) >= WORTH_MOVING_PAGES &&
                excess(now_ns, PEEK(zone->active_ns)) > QUIET_NS) {
                *home = zone;
                break;
            }
        }
    POKE((*home)->active_ns, now_ns);
}

static size_t unattended_max_bytes(const struct heap *heap) {
    return excess(UNATTENDED_MAX_BYTES, PEEK(heap->granted_bytes));
}

static size_t keep_pages(const struct heap *heap, struct zone *zone) REQUIRES(zone->lock) {
    size_t allowed_count = purge_allowance_pages(zone);
    if (PEEK(heap->purging_is_deferred))
        return allowed_count;
    size_t cap_bytes =
        excess(unattended_max_bytes(heap), PEEK(heap->huge.spare_bytes)) / heap_zone_count(heap);
    return min_size(allowed_count, cap_bytes / PAGE_BYTES + 1 + purge_slack_pages(zone));
}

/* Unlocks a zone that has just been given memory, and purges it if nobody else will in time. */
static void unlock_after_giving(struct heap *heap, struct zone *zone) RELEASES(zone->lock) {
    bool is_ours_to_purge =
        !heap->space.only_arena && (!PEEK(heap->purging_is_deferred) || space_is_tight(&heap->space));
    size_t keep_count = is_ours_to_purge ? keep_pages(heap, zone) : SIZE_MAX;
    bool is_due = is_ours_to_purge && purge_is_due(zone, keep_count);
    zone_unlock(zone);
    if (UNLIKELY(is_due))
        purge_zone(zone, keep_count);
}

static struct zone *zone_of(const struct heap *heap, const void *block) {
    return space_arena_of(&heap->space, block)->zone;
}

/* Moves the blocks of `zone` to the front, and counts them. */
static size_t gather(const struct heap *heap, const struct zone *zone, void **blocks, size_t count) {
    if (heap_zone_count(heap) == 1)
        return count;
    size_t own_count = 0;
    for (size_t i = 0; i < count; i++)
        if (zone_of(heap, blocks[i]) == zone) {
            void *block = blocks[i];
            blocks[i] = blocks[own_count];
            blocks[own_count++] = block;
        }
    return own_count;
}

void heap_give_blocks(struct heap *heap, unsigned bin, void **blocks, size_t count, const char *call) {
    while (count) {
        struct zone *zone = zone_of(heap, blocks[0]);
        size_t own_count = gather(heap, zone, blocks, count);
        lock_acquire(&zone->lock);
        size_t given_count = zone_give_blocks(zone, bin, blocks, own_count);
        unlock_after_giving(heap, zone);
        if (UNLIKELY(given_count < own_count))
            mistake_report(heap->space.os, MISTAKE_DOUBLE_FREE, call, blocks[given_count], bin_bytes(bin));
        blocks += own_count;
        count -= own_count;
    }
}

void heap_give_internal_run(struct heap *heap, void *run) {
    struct zone *zone = zone_of(heap, run);
    lock_acquire(&zone->lock);
    zone_give_internal_run(zone, run);
    unlock_after_giving(heap, zone);
}

static size_t spare_limit_bytes(const struct heap *heap) {
    if (space_is_tight(&heap->space))
        return 0;
    if (PEEK(heap->purging_is_deferred))
        return SIZE_MAX;
    size_t limit_bytes = unattended_max_bytes(heap);
    for (size_t i = 0; i < heap_zone_count(heap); i++)
        limit_bytes = excess(limit_bytes, PEEK(heap->zones[i]->retained_hint) * PAGE_BYTES);
    return limit_bytes;
}

void heap_give_huge(struct heap *heap, void *block, const char *call) {
    if (!huge_give(&heap->huge, block, spare_limit_bytes(heap)))
        mistake_report(heap->space.os, MISTAKE_DOUBLE_FREE, call, block, 0);
}

bool heap_resize(struct heap *heap, void *block, unsigned old_bin, unsigned new_bin, size_t new_bytes) {
    struct zone *zone = zone_of(heap, block);
    lock_acquire(&zone->lock);
    bool resized = zone_resize(zone, block, old_bin, new_bin, new_bytes);
    unlock_after_giving(heap, zone);
    return resized;
}

static COLD enum mistake diagnose(struct arena *arena, const void *address, struct block *block) {
    lock_acquire(&arena->zone->lock);
    block->size_bytes = arena_enclosing_bytes(arena, address);
    zone_unlock(arena->zone);
    return block->size_bytes || (uintptr_t)address % MIN_ALIGNMENT ? MISTAKE_INTERIOR_POINTER
                                                                   : MISTAKE_DOUBLE_FREE;
}

enum mistake heap_identify(struct heap *heap, const void *address, struct block *block) {
    struct arena *arena = space_find_arena(&heap->space, address);
    block->bin = BIN_NONE;
    if (UNLIKELY(!arena))
        return huge_identify(&heap->huge, address, &block->size_bytes);
    size_t offset = arena_offset(arena, address);
    if (LIKELY(offset % MIN_ALIGNMENT == 0)) {
        block->bin = bin_of_start(arena->bins, arena->starts, offset);
        if (UNLIKELY(block->bin == BIN_NONE))
            block->bin = slab_lodger_bin(arena, offset);
    }
    if (UNLIKELY(block->bin == BIN_NONE))
        return diagnose(arena, address, block);
    block->size_bytes = arena_block_bytes(arena, offset, block->bin);
    return MISTAKE_NONE;
}

static void check_scarcity(struct heap *heap, uint64_t now_ns) {
    struct space *space = &heap->space;
    if (excess(now_ns, PEEK(heap->scarcity_checked_ns)) < SCARCITY_INTERVAL_NS)
        return;
    POKE(heap->scarcity_checked_ns, now_ns);
    POKE(space->memory_is_scarce, PEEK(space->footprint_bytes) >= SCARCITY_MIN_FOOTPRINT_BYTES &&
                                      space->os->memory_is_scarce(space->os));
}

static bool tick_zone(struct heap *heap, struct zone *zone, uint64_t tick_count) {
    lock_acquire(&zone->lock);
    size_t retained_count = zone_retained_pages(zone), stuck_count = zone->allowance.stuck_page_count;
    size_t swing_count = excess(retained_count, zone->allowance.low_water_page_count);
    purge_decay(zone, tick_count);
    size_t keep_count = keep_pages(heap, zone);
    /* What was in use at some time since the last tick waits for the next one, if there will be one. */
    if (PEEK(heap->purging_is_deferred) && !space_is_tight(&heap->space))
        keep_count = max_size(keep_count, swing_count);
    bool is_settled = !zone->allowance.earned_bytes && !zone->supply.recent_page_count && !swing_count;
    /* While much is coming or going, what a sweep gave back would soon be needed again, or be out of date. */
    bool is_calm = !purge_is_due(zone, keep_count) && zone->supply.recent_page_count < PAGES_PER_HUGE_PAGE;
    zone_unlock(zone);
    if (retained_count > keep_count + stuck_count)
        purge_zone(zone, keep_count);
    return !is_calm || purge_sweep_tables(zone) || !is_settled;
}

bool heap_tick(struct heap *heap, uint64_t now_ns) {
    uint64_t ticked_ns = PEEK(heap->ticked_ns), tick_count = excess(now_ns, ticked_ns) / TICK_NS;
    if (!tick_count || heap->space.only_arena ||
        !atomic_compare_exchange_strong(&heap->ticked_ns, &ticked_ns, ticked_ns + tick_count * TICK_NS))
        return true;
    check_scarcity(heap, now_ns);
    huge_drop_spares(&heap->huge, space_is_tight(&heap->space) ? UINT64_MAX : now_ns);
    bool has_work = PEEK(heap->huge.spare_bytes);
    for (size_t i = 0; i < heap_zone_count(heap); i++)
        has_work |= tick_zone(heap, heap->zones[i], tick_count);
    return has_work;
}

void heap_purge_excess(struct heap *heap) {
    huge_drop_spares(&heap->huge, UINT64_MAX);
    for (size_t i = 0; i < heap_zone_count(heap); i++) {
        struct zone *zone = heap->zones[i];
        lock_acquire(&zone->lock);
        unlock_after_giving(heap, zone);
    }
}

void heap_release_lanes(struct heap *heap) {
    for (size_t i = 0; i < heap_zone_count(heap); i++) {
        struct zone *zone = heap->zones[i];
        lock_acquire(&zone->lock);
        zone_release_lanes(zone);
        zone_unlock(zone);
    }
}

void heap_trim(struct heap *heap) {
    huge_drop_spares(&heap->huge, UINT64_MAX);
    for (size_t i = 0; i < heap_zone_count(heap); i++) {
        purge_zone(heap->zones[i], 0);
        while (purge_sweep_tables(heap->zones[i])) {
        }
    }
}

void heap_hold_for_fork(struct heap *heap) {
    lock_hold_for_fork(&heap->zones_lock);
    for (size_t i = 0; i < heap_zone_count(heap); i++) {
        lock_hold_for_fork(&heap->zones[i]->purge_lock);
        lock_hold_for_fork(&heap->zones[i]->lock);
    }
    lock_hold_for_fork(&heap->huge.lock);
    lock_hold_for_fork(&heap->space.lock);
}

void heap_release_after_fork(struct heap *heap) {
    lock_release_after_fork(&heap->space.lock);
    lock_release_after_fork(&heap->huge.lock);
    for (size_t i = 0; i < heap_zone_count(heap); i++) {
        lock_release_after_fork(&heap->zones[i]->lock);
        lock_release_after_fork(&heap->zones[i]->purge_lock);
    }
    lock_release_after_fork(&heap->zones_lock);
}

bool heap_walk(struct heap *heap, block_visitor *visit, void *context) {
    bool go_on = true;
    for (size_t i = 0; go_on && i < heap_zone_count(heap); i++) {
        struct zone *zone = heap->zones[i];
        lock_acquire(&zone->lock);
        go_on = zone_walk(zone, visit, context);
        zone_unlock(zone);
    }
    lock_acquire(&heap->huge.lock);
    for (size_t i = 0; go_on && i < heap->huge.count; i++)
        go_on = visit(heap->huge.blocks[i].start, heap->huge.blocks[i].size_bytes, context);
    lock_release(&heap->huge.lock);
    return go_on;
}

const char *heap_check(struct heap *heap) {
    for (size_t i = 0; i < heap_zone_count(heap); i++) {
        struct zone *zone = heap->zones[i];
        lock_acquire(&zone->lock);
        const char *broken = zone_check(zone);
        zone_unlock(zone);
        CHECK_PART(broken);
    }
    return huge_check(&heap->huge);
}
