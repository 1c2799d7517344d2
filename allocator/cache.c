#include "allocator/cache.h"

_Static_assert(sizeof(struct cache) <= PAGE_BYTES, "a cache takes one page");

enum {
    BATCH_MAX_COUNT = 256,
    LIMIT_MAX_COUNT = 8192,
    /* Each scattered block costs several cache misses to give back, and one call should not pay for many. */
    SCATTERED_SLOT_COUNT = 16,
    SCATTERED_BLOCK_COUNT = 4,
};

/* A list may always hold this much, and refills grow to this much. Both keep an idle thread cheap. */
#define LIST_FLOOR_BYTES (8 * KIB)
#define BATCH_MAX_BYTES (16 * KIB)
/* Long stretches of one size let the processor prefetch for a program that walks what it has built. */
#define SLAB_REFILL_MAX_BYTES (64 * KIB)
#define STOCK_PAGES ((size_t)4)
#define LIST_MAX_BYTES (4 * MIB)
#define SLAB_LIST_MAX_BYTES (256 * KIB)
#define NEARBY_BYTES (64 * KIB)
#define HANDOFF_BYTES (64 * KIB)
/* A thread gets lanes only after it has fetched this much, so that hundreds of small threads share pages. */
#define LANE_MIN_REFILLED_BYTES (256 * KIB)

/* A miss costs about 100 ns. The budget grows only while misses that it would have saved come this often. */
#define COSTLY_MISS_INTERVAL_NS 3000
#define BUDGET_LIFE_NS (2000 * MILLISECOND_NS)
#define BUDGET_MAX_BYTES (32 * MIB)
/* All grants together. Without a background thread nobody would take them back from an idle program. */
#define GRANTS_MAX_BYTES (64 * MIB)
#define UNATTENDED_GRANTS_MAX_BYTES (16 * MIB)

atomic_uintptr_t no_arena_slots[ARENA_SLOT_COUNT];

void cache_set_gates(struct cache *cache, bool open) {
    bool may_allocate = open && !cache->caches->is_diverted;
    atomic_store_explicit(&cache->size_gate, may_allocate ? FIT_MAX_BYTES + 1 : 0, memory_order_release);
    atomic_store_explicit(&cache->address_gate, open ? cache->arena_slots : ADDRESS_GATE_CLOSED,
                          memory_order_release);
}

void cache_init(struct cache *cache, struct caches *caches, struct zone *home) {
    *cache = (struct cache){.secret = caches->secret,
                            .arena_slots = caches->heap->space.arena_slots,
                            .lanes = &caches->lanes,
                            .caches = caches,
                            .home = home,
                            .budget_bytes = CACHE_BASE_BUDGET_BYTES};
    cache_set_gates(cache, true);
}

void cache_enter(struct cache *cache, const char *call) {
    for (cache_mark_busy(cache); UNLIKELY(!cache_is_open(cache)); cache_mark_busy(cache)) {
        cache_leave(cache);
        lock_acquire(&cache->caches->lock);
        lock_release(&cache->caches->lock);
    }
    cache->call = call;
    POKE(cache->may_hold_blocks, true);
}

static size_t blocks_in(size_t size_bytes, unsigned bin, size_t max_count) {
    return max_size(1, min_size((uint32_t)size_bytes / bin_sizes[bin], max_count));
}

static size_t floor_count(unsigned bin) {
    return blocks_in(LIST_FLOOR_BYTES, bin, BATCH_MAX_COUNT / 2);
}

static void require_tag(const struct caches *caches, const void *block, unsigned bin, const char *call) {
    if (UNLIKELY(!free_block_is_tagged(block, caches->secret)))
        mistake_report(caches->heap->space.os, MISTAKE_WRITE_AFTER_FREE, call, block, bin_bytes(bin));
}

/* Gives the top `count` blocks of a list back to the heap, and returns the rest. */
static free_list give_back(const struct caches *caches, free_list list, unsigned bin, size_t count,
                           const char *call) {
    void *blocks[BATCH_MAX_COUNT];
    for (size_t batch_count; (batch_count = min_size(count, BATCH_MAX_COUNT)); count -= batch_count) {
        for (size_t i = 0; i < batch_count; i++) {
            blocks[i] = free_list_top(list);
            require_tag(caches, blocks[i], bin, call);
            list = free_list_pop(blocks[i], caches->secret);
        }
        heap_give_blocks(caches->heap, bin, blocks, batch_count, call);
    }
    return list;
}

static void empty_list(struct cache *cache, _Atomic free_list *list, unsigned bin) {
    if (PEEK(*list))
        POKE(*list, give_back(cache->caches, PEEK(*list), bin, free_list_count(PEEK(*list)), cache->call));
}

static void empty_stocks(struct cache *cache) {
    for (unsigned lane = 1; cache->has_stock && lane < LANE_COUNT; lane++)
        for (unsigned bin = FIRST_SLAB_BIN; bin < STOCKED_BIN_COUNT; bin++)
            empty_list(cache, &cache->stocks[lane][bin], bin);
    cache->has_stock = false;
}

static void note_flushed(struct cache *cache, unsigned bin, size_t count) {
    cache->flushed_counts[bin] = (uint16_t)min_size(cache->flushed_counts[bin] + count, UINT16_MAX);
}

static void set_limit(struct cache *cache, unsigned bin, size_t count) {
    cache->limited_bytes += (count - cache->limits[bin]) * bin_bytes(bin);
    cache->limits[bin] = (uint16_t)count;
}

/* Raises a limit as far towards `count` as the budget allows. False if that is not all the way. */
static bool raise_limit(struct cache *cache, unsigned bin, size_t count) {
    if (count <= cache->limits[bin])
        return true;
    size_t affordable_count =
        cache->limits[bin] + (PEEK(cache->budget_bytes) - cache->limited_bytes) / bin_bytes(bin);
    set_limit(cache, bin, min_size(count, affordable_count));
    return count <= affordable_count;
}

static void return_unused_grant(struct cache *cache) {
    size_t unused_bytes = PEEK(cache->budget_bytes) - max_size(cache->limited_bytes, CACHE_BASE_BUDGET_BYTES);
    if (unused_bytes) {
        cache->caches->heap->granted_bytes -= unused_bytes;
        BUMP(cache->budget_bytes, -unused_bytes);
    }
}

/* Raises a limit to its floor, at the cost of the other bins in turn. */
static void secure_floor(struct cache *cache, unsigned bin) {
    while (!raise_limit(cache, bin, floor_count(bin))) {
        unsigned victim = cache->next_victim = cache->next_victim % (BIN_RUN - 1) + 1;
        if (victim == bin || !cache->limits[victim])
            continue;
        note_flushed(cache, victim, free_list_count(PEEK(cache->lists[victim])));
        empty_list(cache, &cache->lists[victim], victim);
        set_limit(cache, victim, 0);
    }
}

/* Blocks that are fetched again after being flushed show by how much the list is too short. */
static void earn_limit(struct cache *cache, unsigned bin, size_t fetched_count) {
    size_t refetched_count = min_size(fetched_count, cache->flushed_counts[bin]);
    if (!refetched_count)
        return;
    cache->flushed_counts[bin] -= (uint16_t)refetched_count;
    size_t max_count =
        blocks_in(bin < FIRST_FIT_BIN ? SLAB_LIST_MAX_BYTES : LIST_MAX_BYTES, bin, LIMIT_MAX_COUNT);
    cache->denial_count +=
        !raise_limit(cache, bin, min_size(cache->limits[bin] + refetched_count, max_count));
}

static free_list collect_handoff(struct cache *cache, unsigned bin) {
    if (!PEEK(cache->caches->heap->purging_is_deferred))
        return FREE_LIST_EMPTY;
    struct depot *depot = &cache->home->depots[bin];
    if (PEEK(depot->customer) != cache)
        POKE(depot->customer, cache);
    return depot_take(depot);
}

/* Leaves a full list for the thread that its blocks came from. Only the background thread clears the depots.
 */
static bool hand_off(struct cache *cache, unsigned bin, free_list list) {
    struct heap *heap = cache->caches->heap;
    if (!PEEK(heap->purging_is_deferred))
        return false;
    struct depot *depot = &space_arena_of(&heap->space, free_list_top(list))->zone->depots[bin];
    const void *customer = PEEK(depot->customer);
    if (!customer || customer == cache)
        return false;
    size_t wanted_count =
        min_size(2 * (size_t)cache->limits[bin], blocks_in(HANDOFF_BYTES, bin, BATCH_MAX_COUNT));
    if (!PEEK(cache->caches->has_handed_off))
        cache->caches->has_handed_off = true;
    if (!depot_put(depot, list))
        return false;
    cache->denial_count += !raise_limit(cache, bin, wanted_count);
    return true;
}

static unsigned choose_lane(struct cache *cache, const void *site) {
    if (PEEK(cache->home->is_growing) && cache->refilled_bytes >= LANE_MIN_REFILLED_BYTES)
        return lane_assign(&cache->caches->lanes, site);
    return 0;
}

/* Batches start small and double with each refill. */
static size_t next_batch_count(struct cache *cache, unsigned bin) {
    size_t max_count = blocks_in(bin < FIRST_FIT_BIN ? SLAB_REFILL_MAX_BYTES : BATCH_MAX_BYTES, bin,
                                 bin < FIRST_FIT_BIN ? LIMIT_MAX_COUNT / 2 : SCATTERED_BLOCK_COUNT);
    size_t count = blocks_in(SLAB_MAX_BYTES / 2, bin, BATCH_MAX_COUNT) << cache->batch_shifts[bin];
    cache->batch_shifts[bin] += count < max_count;
    return min_size(count, max_count);
}

static void *pop_checked(struct cache *cache, _Atomic free_list *list, unsigned bin) {
    void *top = free_list_top(PEEK(*list));
    require_tag(cache->caches, top, bin, cache->call);
    POKE(*list, free_list_pop(top, cache->secret));
    return top;
}

/* In these two, linking is what first touches the blocks, so page faults are taken outside the zone's lock.
 */
static free_list fetch_blocks(struct cache *cache, unsigned bin, unsigned lane, size_t wanted_count) {
    void *blocks[BATCH_MAX_COUNT];
    free_list list = FREE_LIST_EMPTY;
    uint64_t secret = cache->secret;
    for (size_t count = heap_take_blocks(cache->caches->heap, &cache->home, bin, lane, blocks, wanted_count);
         count--;)
        list = free_list_push(list, blocks[count], secret);
    return list;
}

static free_list fetch_slabs(struct cache *cache, unsigned bin, unsigned lane, size_t max_count) {
    struct pages run = heap_take_slabs(cache->caches->heap, &cache->home, bin, lane, max_count);
    size_t block_bytes = bin_bytes(bin), slab_bytes = slots_per_slab(bin) * block_bytes;
    free_list list = FREE_LIST_EMPTY;
    uint64_t secret = cache->secret;
    while (run.end-- > run.first)
        for (char *first = page_address(run.arena, run.end), *block = first + slab_bytes; block > first;)
            list = free_list_push(list, block -= block_bytes, secret);
    return list;
}

static void *refill(struct cache *cache, _Atomic free_list *list, unsigned bin, unsigned lane,
                    size_t wanted_count) {
    size_t slab_count = bin < FIRST_FIT_BIN ? (uint32_t)wanted_count / (uint32_t)slots_per_slab(bin) : 0;
    free_list fetched = slab_count > 1 ? fetch_slabs(cache, bin, lane, slab_count) : FREE_LIST_EMPTY;
    if (!fetched)
        fetched = fetch_blocks(cache, bin, lane,
                               min_size(wanted_count, blocks_in(BATCH_MAX_BYTES, bin, BATCH_MAX_COUNT)));
    if (!fetched)
        return NULL;
    cache->refilled_bytes += free_list_count(fetched) * bin_bytes(bin);
    earn_limit(cache, bin, free_list_count(fetched));
    POKE(*list, fetched);
    return pop_checked(cache, list, bin);
}

void *cache_alloc(struct cache *cache, unsigned bin, const void *site) {
    _Atomic free_list *list = &cache->lists[bin];
    if (!PEEK(*list))
        POKE(*list, collect_handoff(cache, bin));
    if (PEEK(*list))
        return pop_checked(cache, list, bin);
    unsigned lane = choose_lane(cache, site);
    if (lane && bin < STOCKED_BIN_COUNT) {
        cache->has_stock = true;
        list = &cache->stocks[lane][bin];
        /* Whole slabs, or the same number of bytes. */
        size_t wanted_count = blocks_in(PAGE_BYTES, bin, BATCH_MAX_COUNT) * STOCK_PAGES;
        return PEEK(*list) ? pop_checked(cache, list, bin) : refill(cache, list, bin, lane, wanted_count);
    }
    if (!lane)
        empty_stocks(cache);
    size_t wanted_count = next_batch_count(cache, bin);
    raise_limit(cache, bin, 2 * (wanted_count - 1));
    return refill(cache, list, bin, lane, min_size(wanted_count, cache->limits[bin] / 2U + 1));
}

static bool are_nearby(free_list one, free_list other) {
    return (uintptr_t)free_list_top(one) - (uintptr_t)free_list_top(other) + NEARBY_BYTES < 2 * NEARBY_BYTES;
}

/* Gives back up to `max_count` blocks, but only a few unless they lie close together. */
static free_list flush(struct cache *cache, free_list list, unsigned bin, size_t max_count) {
    size_t first_count =
        min_size(max_count, bin < FIRST_FIT_BIN ? SCATTERED_SLOT_COUNT : SCATTERED_BLOCK_COUNT);
    free_list rest = give_back(cache->caches, list, bin, first_count, cache->call);
    if (!are_nearby(list, rest))
        return rest;
    size_t more_count = min_size(max_count - first_count, blocks_in(BATCH_MAX_BYTES, bin, BATCH_MAX_COUNT));
    return give_back(cache->caches, rest, bin, more_count, cache->call);
}

static void make_room(struct cache *cache, unsigned bin) {
    secure_floor(cache, bin);
    free_list list = PEEK(cache->lists[bin]);
    size_t count = free_list_count(list), limit = cache->limits[bin],
           flushed_count = cache->flushed_counts[bin];
    if (count < limit)
        return;
    /* A list that only overflows is part of a mass free, and has no use for the half that it would keep. */
    bool is_streaming = flushed_count >= limit;
    cache->batch_shifts[bin] -= cache->batch_shifts[bin] > 0;
    bool is_handed_off = is_streaming && hand_off(cache, bin, list);
    free_list rest =
        is_handed_off ? FREE_LIST_EMPTY : flush(cache, list, bin, is_streaming ? count : count - limit / 2);
    POKE(cache->lists[bin], rest);
    note_flushed(cache, bin, count - free_list_count(rest));
    if (is_handed_off)
        return;
    /* What is left when a mass free ends may pin a page for each block, so the list shrinks as it goes on. */
    if (flushed_count / 4 > limit) {
        set_limit(cache, bin,
                  min_size(limit, max_size((free_list_count(rest) + count) / 2, floor_count(bin))));
        /* With no background thread, a grant stands in the way of keeping the pages that are being freed. */
        if (!PEEK(cache->caches->heap->purging_is_deferred))
            return_unused_grant(cache);
    }
    if (flushed_count / 16 > limit) {
        empty_stocks(cache);
        cache->refilled_bytes = 0;
    }
}

void cache_free(struct cache *cache, unsigned bin, void *block) {
    if (free_list_count(PEEK(cache->lists[bin])) >= cache->limits[bin])
        make_room(cache, bin);
    POKE(cache->lists[bin], free_list_push(PEEK(cache->lists[bin]), block, cache->secret));
}

void cache_drain(struct cache *cache) {
    empty_stocks(cache);
    for (unsigned bin = FIRST_SLAB_BIN; bin < BIN_RUN; bin++) {
        empty_list(cache, &cache->lists[bin], bin);
        cache->limits[bin] = cache->flushed_counts[bin] = cache->batch_shifts[bin] = 0;
    }
    cache->limited_bytes = cache->refilled_bytes = 0;
    return_unused_grant(cache);
    POKE(cache->may_hold_blocks, false);
}

bool cache_budget_is_stale(const struct cache *cache, uint64_t now_ns) {
    return PEEK(cache->budget_bytes) > CACHE_BASE_BUDGET_BYTES &&
           (excess(now_ns, PEEK(cache->earned_ns)) > BUDGET_LIFE_NS ||
            space_is_tight(&cache->caches->heap->space));
}

void cache_review_budget(struct cache *cache, uint64_t now_ns) {
    struct caches *caches = cache->caches;
    const struct space *space = &caches->heap->space;
    bool is_costly = (uint64_t)cache->denial_count * COSTLY_MISS_INTERVAL_NS > now_ns - cache->polled_ns;
    cache->denial_count = 0;
    if (!is_costly || space_is_tight(space)) {
        if (cache_budget_is_stale(cache, now_ns))
            cache_drain(cache);
        return;
    }
    POKE(cache->earned_ns, now_ns);
    size_t max_bytes =
        PEEK(caches->heap->purging_is_deferred)
            ? GRANTS_MAX_BYTES + PEEK(space->footprint_bytes) / 8
            : min_size(UNATTENDED_GRANTS_MAX_BYTES, 2 * MIB + PEEK(space->footprint_bytes) / 6);
    size_t budget_bytes = PEEK(cache->budget_bytes);
    size_t grant_bytes = min_size(min_size(budget_bytes / 4, BUDGET_MAX_BYTES - budget_bytes),
                                  excess(max_bytes, PEEK(caches->heap->granted_bytes)));
    if (grant_bytes) {
        caches->heap->granted_bytes += grant_bytes;
        BUMP(cache->budget_bytes, grant_bytes);
    }
}

void caches_drain_depots(struct caches *caches, const char *call) {
    for (size_t i = 0; caches->has_handed_off && i < heap_zone_count(caches->heap); i++) {
        struct depot *depots = caches->heap->zones[i]->depots;
        for (unsigned bin = FIRST_SLAB_BIN; bin < BIN_RUN; bin++) {
            free_list list;
            for (size_t slot = 0; slot < DEPOT_SLOT_COUNT && (list = depot_take(&depots[bin])); slot++)
                give_back(caches, list, bin, free_list_count(list), call);
        }
    }
}

static const char *check_list(struct cache *cache, free_list list, unsigned bin) {
    for (size_t count = free_list_count(list); count; count--) {
        const struct free_block *top = free_list_top(list);
        struct block block;
        CHECK_THAT(free_list_count(list) == count, "cache: a list is as long as it says");
        CHECK_THAT(heap_identify(cache->caches->heap, top, &block) == MISTAKE_NONE && block.bin == bin,
                   "cache: a cached block is out, under its list's bin");
        CHECK_THAT(free_block_is_tagged(top, cache->secret), "cache: a cached block has its tag");
        list = top->link ^ free_block_key(top, cache->secret);
    }
    CHECK_THAT(list == FREE_LIST_EMPTY, "cache: a list ends where it says");
    return NULL;
}

const char *cache_check(struct cache *cache) {
    size_t limited_bytes = 0;
    for (unsigned bin = 0; bin < BIN_COUNT; bin++) {
        CHECK_PART(check_list(cache, PEEK(cache->lists[bin]), bin));
        for (unsigned lane = 0; bin < STOCKED_BIN_COUNT && lane < LANE_COUNT; lane++)
            CHECK_PART(check_list(cache, PEEK(cache->stocks[lane][bin]), bin));
        limited_bytes += cache->limits[bin] * bin_bytes(bin);
    }
    CHECK_THAT(limited_bytes == cache->limited_bytes && limited_bytes <= PEEK(cache->budget_bytes),
               "cache: its limits are within its budget");
    return NULL;
}
