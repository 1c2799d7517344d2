/* A thread's cache: one bounded free list for each bin. The fast paths take no lock and no atomic step.
 *
 * One thread at a time uses a cache, but another may empty it, even while its owner is blocked. The
 * handshake: the owner stores CACHE_BUSY and then reads a gate; the reclaimer closes the gates, has every
 * thread run a barrier, and then reads the state. One of them must see the other. The gates are comparisons
 * that the fast paths need anyway, so the owner pays only for its two stores.
 *
 * Invariants, all verified by cache_check():
 *  - Each list has as many blocks as it says, all out under its bin and all with good tags.
 *  - The limits of the lists add up to limited_bytes, which is within the budget.
 */
#pragma once

#include "allocator/free_list.h"
#include "allocator/heap.h"

/* Bins up to 2 KiB have a stock for each lane. Larger blocks are few enough to be fetched singly. */
enum { STOCKED_BIN_COUNT = FIRST_FIT_BIN + 8 };

/* The owner stores CACHE_USED with release, which pairs with the acquire of whoever empties the cache. */
enum cache_state { CACHE_IDLE, CACHE_BUSY, CACHE_USED };

/* What the caches of one heap share. */
struct caches {
    struct heap *heap;
    uint64_t secret;
    struct site_lanes lanes;

    _Alignas(64) struct lock lock; /* Guards the list, and is held while any gate is closed. */
    struct cache *first, *first_parked;
    size_t parked_count, reap_at_count;
    bool is_diverted; /* See caches_divert(). */
    atomic_size_t thread_count;
    atomic_bool has_handed_off; /* Until then the depots are empty. */
};

struct cache {
    _Atomic uint8_t state;
    /* Opened with release, which pairs with the owner's acquire. */
    atomic_size_t size_gate;                        /* Sizes below it take the fast path. */
    _Atomic(const atomic_uintptr_t *) address_gate; /* arena_slots when open. */
    uint64_t secret;
    const atomic_uintptr_t *arena_slots;
    const struct site_lanes *lanes;
    ptrdiff_t sample_countdown_bytes; /* For whoever has diverted the allocations. */
    uint16_t limits[BIN_COUNT];
    _Atomic free_list lists[BIN_COUNT]; /* Atomic only so that statistics can count them. */

    struct caches *caches;
    struct zone *home;
    const char *call; /* The one in progress, for a message. */
    size_t limited_bytes, refilled_bytes;
    atomic_size_t budget_bytes;
    _Atomic uint64_t earned_ns;
    uint64_t polled_ns;
    int poll_countdown;
    unsigned denial_count, next_victim;
    atomic_bool may_hold_blocks;
    bool has_stock;
    uint8_t batch_shifts[BIN_COUNT];
    uint16_t flushed_counts[BIN_COUNT]; /* Flushed and not yet fetched again. */

    /* Guarded by caches->lock. */
    struct cache *previous, *next;
    int thread_id; /* 0 while parked. */
    unsigned idle_tick_count;
    bool is_closed;

    /* Fresh blocks, by the lane of the site that will get them. Lane 0's stay empty. */
    _Atomic free_list stocks[LANE_COUNT][STOCKED_BIN_COUNT];
};

#define CACHE_BASE_BUDGET_BYTES (512 * KIB)
/* Slots that match no address. They are never written, so never resident. */
extern atomic_uintptr_t no_arena_slots[ARENA_SLOT_COUNT];
#define ADDRESS_GATE_CLOSED no_arena_slots

INLINE void cache_mark_busy(struct cache *cache) {
    POKE(cache->state, CACHE_BUSY);
    atomic_signal_fence(memory_order_seq_cst); /* The reclaimer's barrier is the other half. */
}

INLINE void cache_leave(struct cache *cache) {
    atomic_store_explicit(&cache->state, CACHE_USED, memory_order_release);
}

INLINE const atomic_uintptr_t *cache_address_gate(struct cache *cache) {
    return atomic_load_explicit(&cache->address_gate, memory_order_acquire);
}

INLINE bool cache_is_open(struct cache *cache) {
    return cache_address_gate(cache) != ADDRESS_GATE_CLOSED;
}

/* NULL if the top block has been written to. */
INLINE void *cache_pop_top(struct cache *cache, _Atomic free_list *list, void *top) {
    uint64_t secret = cache->secret;
    if (UNLIKELY(!free_block_is_tagged(top, secret)))
        return NULL;
    POKE(*list, free_list_pop(top, secret));
    return top;
}

INLINE void *cache_pop_listed(struct cache *cache, size_t bin) {
    atomic_signal_fence(memory_order_acquire); /* After the gate. */
    void *top = free_list_top(PEEK(cache->lists[bin]));
    return LIKELY(top) ? cache_pop_top(cache, &cache->lists[bin], top) : NULL;
}

/* NULL also if the list and the site's stock are empty. */
INLINE void *cache_pop(struct cache *cache, size_t bin, const void *site) {
    void *top = cache_pop_listed(cache, bin);
    if (LIKELY(top) || bin >= STOCKED_BIN_COUNT || PEEK(cache->lists[bin]))
        return top;
    _Atomic free_list *stock = &cache->stocks[lane_of_site(cache->lanes, site)][bin];
    top = free_list_top(PEEK(*stock));
    return top ? cache_pop_top(cache, stock, top) : NULL;
}

/* False if the list is full, as those of BIN_NONE and BIN_RUN always are, or the block is free already. */
INLINE bool cache_push(struct cache *cache, size_t bin, void *block) {
    free_list list = PEEK(cache->lists[bin]);
    uint64_t secret = cache->secret;
    if (UNLIKELY((uint16_t)free_list_count(list) >= cache->limits[bin]) ||
        UNLIKELY(free_block_is_tagged(block, secret)))
        return false;
    POKE(cache->lists[bin], free_list_push(list, block, secret));
    return true;
}

/* The fast paths. Whatever they cannot do, mistakes included, they leave to request.h. */
INLINE void *cache_try_alloc(struct cache *cache, size_t size_bytes, const void *site) {
    cache_mark_busy(cache);
    bool is_open = size_bytes < ACQUIRE(size_t, cache->size_gate);
    void *block = LIKELY(is_open) ? cache_pop(cache, bin_for(size_bytes), site) : NULL;
    cache_leave(cache);
    return block;
}

/* The same without the stocks, which makes it a few instructions shorter. */
INLINE void *cache_try_alloc_listed(struct cache *cache, size_t size_bytes) {
    cache_mark_busy(cache);
    bool is_open = size_bytes < ACQUIRE(size_t, cache->size_gate);
    void *block = LIKELY(is_open) ? cache_pop_listed(cache, bin_for(size_bytes)) : NULL;
    cache_leave(cache);
    return block;
}

INLINE void *cache_try_alloc_bin(struct cache *cache, unsigned bin, const void *site) {
    cache_mark_busy(cache);
    bool is_open = ACQUIRE(size_t, cache->size_gate);
    void *block = LIKELY(is_open) ? cache_pop(cache, bin, site) : NULL;
    cache_leave(cache);
    return block;
}

/* As cache_try_alloc(), but it also works while allocations are diverted. */
INLINE void *cache_try_alloc_diverted(struct cache *cache, size_t size_bytes, const void *site) {
    cache_mark_busy(cache);
    bool is_open = size_bytes <= FIT_MAX_BYTES && cache_is_open(cache);
    void *block = LIKELY(is_open) ? cache_pop(cache, bin_for(size_bytes), site) : NULL;
    cache_leave(cache);
    return block;
}

/* For a heap of mapped arenas. One comparison shows that the gate is open, the pointer is aligned and the
 * arena is ours; the bitmap then shows that a block starts there and is out. */
INLINE bool cache_recognise(struct cache *cache, const void *block, size_t *bin) {
    uintptr_t address = (uintptr_t)block, slot = address | ARENA_SLOT_MARK;
    if (UNLIKELY(!space_slot_matches(cache_address_gate(cache), address, slot)))
        return false;
    const char *base = (const char *)slot - ARENA_SLOT_MARK;
    return LIKELY(is_start((const _Atomic uint8_t *)(base + ARENA_BINS_OFFSET),
                           (const _Atomic uint64_t *)(base + ARENA_STARTS_OFFSET), address % ARENA_ALIGNMENT,
                           bin));
}

/* BIN_NONE if the block is not recognised. */
INLINE size_t cache_find_bin(struct cache *cache, const void *block) {
    size_t bin;
    return cache_recognise(cache, block, &bin) ? bin : BIN_NONE;
}

INLINE bool cache_try_free(struct cache *cache, void *block) {
    cache_mark_busy(cache);
    size_t bin;
    bool freed = cache_recognise(cache, block, &bin) && cache_push(cache, bin, block);
    cache_leave(cache);
    return freed;
}

INLINE bool cache_try_free_sized(struct cache *cache, void *block, size_t size_bytes) {
    cache_mark_busy(cache);
    size_t bin = cache_find_bin(cache, block);
    bool freed =
        LIKELY(size_bytes <= FIT_MAX_BYTES && bin == bin_for(size_bytes)) && cache_push(cache, bin, block);
    cache_leave(cache);
    return freed;
}

/* For a block whose bin is known. */
INLINE bool cache_try_free_bin(struct cache *cache, unsigned bin, void *block) {
    cache_mark_busy(cache);
    bool freed = LIKELY(cache_is_open(cache)) && cache_push(cache, bin, block);
    cache_leave(cache);
    return freed;
}

/* Marks the cache busy, first waiting for whoever is emptying it. */
void cache_enter(struct cache *cache, const char *call);

/* The rest need the cache entered, or closed and not busy. */
void cache_init(struct cache *cache, struct caches *caches, struct zone *home);
void cache_set_gates(struct cache *cache, bool open);
/* Refills the list if need be. NULL if the heap has no block to give. */
void *cache_alloc(struct cache *cache, unsigned bin, const void *site);
/* Makes room if need be. The block has been checked. */
void cache_free(struct cache *cache, unsigned bin, void *block);
/* Gives everything back, and forgets what was earned. */
void cache_drain(struct cache *cache);
/* Raises the budget if being short of it has cost much since the last call. */
void cache_review_budget(struct cache *cache, uint64_t now_ns);
const char *cache_check(struct cache *cache);

/* Gives back the lists that wait in the zones' depots. */
void caches_drain_depots(struct caches *caches, const char *call);

/* Whether a budget above the base is due to be earned afresh. */
bool cache_budget_is_stale(const struct cache *cache, uint64_t now_ns);
