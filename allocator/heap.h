/* A heap: zones and huge blocks in one address space. Routes each block to its tier, and decides when to
 * purge.
 *
 * Every call is thread-safe. Nothing here knows of thread caches: to a heap, a cached block is simply out.
 */
#pragma once

#include "allocator/huge.h"
#include "allocator/inspect.h"
#include "allocator/zone.h"

enum { ZONE_MAX_COUNT = 64 };

/* How often allowances decay. Ten ticks leave a twentieth, so a burst is gone well within three seconds. */
#define TICK_NS (100 * MILLISECOND_NS)

struct heap {
    struct space space;
    size_t run_max_bytes; /* Larger blocks are huge. */
    /* Whether a background thread will tick. If not, whoever frees also purges, and less may be retained. */
    atomic_bool purging_is_deferred;
    atomic_size_t zone_count; /* Raised with release once the zone is in place; read with acquire. */
    struct zone *zones[ZONE_MAX_COUNT];

    /* What caches may hold above their base budgets. It counts as retained. Every thread writes it, so it
     * stays off the line that every slow path reads. */
    _Alignas(64) atomic_size_t granted_bytes;
    struct lock zones_lock;
    size_t zone_turn;
    enum fit_policy fit_policy;
    _Atomic uint64_t ticked_ns, scarcity_checked_ns;
    struct huge huge;
};

/* A block that is out. */
struct block {
    unsigned bin; /* BIN_NONE for a huge one. */
    size_t size_bytes;
};

/* `heap` must be zero. `arena_bytes` is ARENA_ALIGNMENT, or a multiple of 64 KiB from 256 KiB up to that. */
bool heap_init(struct heap *heap, struct os *os, size_t arena_bytes);
/* A heap that lives in `memory`, of any alignment, and never maps or purges. False if that is too small. */
bool heap_init_in_memory(struct heap *heap, struct os *os, void *memory, size_t size_bytes);
void heap_destroy(struct heap *heap);
void heap_set_fit_policy(struct heap *heap, enum fit_policy policy);

INLINE size_t heap_zone_count(const struct heap *heap) {
    return atomic_load_explicit(&heap->zone_count, memory_order_acquire);
}

/* `home` is the zone that the caller takes from. It starts as zones[0], and these calls may change it. */
size_t heap_take_blocks(struct heap *heap, struct zone **home, unsigned bin, unsigned lane, void **blocks,
                        size_t wanted_count);
/* A quicker way to many small blocks, which may well give none. See slabs_take_whole(). */
struct pages heap_take_slabs(struct heap *heap, struct zone **home, unsigned bin, unsigned lane,
                             size_t max_count);
void *heap_take_run(struct heap *heap, struct zone **home, struct run_request request,
                    struct extent *written);
/* Moves a caller whose zone is growing to one that has gone quiet with memory to spare. */
void heap_review_home(struct heap *heap, struct zone **home, uint64_t now_ns);

/* Gives back blocks of one bin, and reorders `blocks`. One that is not out is a double free in `call`. */
void heap_give_blocks(struct heap *heap, unsigned bin, void **blocks, size_t count, const char *call);
void heap_give_internal_run(struct heap *heap, void *run);
void heap_give_huge(struct heap *heap, void *block, const char *call);

/* See zone_resize(). */
bool heap_resize(struct heap *heap, void *block, unsigned old_bin, unsigned new_bin, size_t new_bytes);

/* Says what is wrong with freeing `address`, as far as the tables show, without reading it. */
enum mistake heap_identify(struct heap *heap, const void *address, struct block *block);

/* Decays allowances and purges, if a tick has passed. True if a later tick could purge more. */
bool heap_tick(struct heap *heap, uint64_t now_ns);
/* Purges what only a background thread may leave resident. */
void heap_purge_excess(struct heap *heap);
void heap_release_lanes(struct heap *heap);
/* Purges and unmaps all that can be. */
void heap_trim(struct heap *heap);

void heap_hold_for_fork(struct heap *heap);
void heap_release_after_fork(struct heap *heap);

/* Visits each block that is out, with a lock held: the visitor must not use the heap. */
bool heap_walk(struct heap *heap, block_visitor *visit, void *context);
const char *heap_check(struct heap *heap);
