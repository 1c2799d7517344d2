/* What a bh_heap is, and the list of them all, which threads that end, forks and statistics go through.
 *
 * Each thread that uses a shared heap has a small number, and each heap a table of caches by that number. So
 * no thread holds a pointer into a heap, and a heap can be destroyed while its users live on.
 */
#pragma once

#include "allocator/api/guard.h"
#include "allocator/process/process.h"

#include <buddyheap.h>
#include <errno.h>

enum {
    /* No heap has a cache under these two. */
    THREAD_UNNUMBERED = 0,
    THREAD_WITHOUT_NUMBER = 1, /* It is ending, or the numbers have run out. */
    THREAD_NUMBER_COUNT = 1 << 14,
};

struct bh_heap {
    struct instance instance;
    struct bh_heap *previous, *next; /* Guarded by registry.lock. */
    uint64_t number;                 /* From 1, and never reused. */
    char name[BH_NAME_MAX_BYTES + 1];
    struct os os;             /* For a heap that needs a changed copy of the real one. */
    struct mapping memory;    /* The caller's, or the mapping that holds this struct. */
    struct cache *sole_cache; /* Of a single-threaded heap. */
    struct guard guard;
    /* Set by a layer above that keeps pointers into the heap. Called with no lock held. */
    void (*_Atomic before_destroy)(struct bh_heap *heap);

    /* For the fast paths; a NULL entry leads to the slow ones. A shared heap of mapped arenas has an entry
     * for every number. Any other has a mask of 0, and one entry. */
    _Alignas(64) unsigned thread_mask;
    struct cache *caches[];
};

struct registry {
    struct lock lock; /* Comes before every lock of every heap. */
    struct bh_heap *first;
    uint64_t last_number;
    _Atomic uint64_t swept_ns; /* When idle heaps were last ticked. */
};

/* All heaps but the process's. */
extern struct registry registry;
extern _Thread_local unsigned thread_number __attribute__((tls_model("initial-exec")));

/* The real os, or NULL if the process's heap could not be set up. Call it before the rest. */
struct os *registry_start(void);
void registry_add(struct bh_heap *heap);
/* Also clears the heap's table of caches. */
void registry_remove(struct bh_heap *heap);

/* Keeps an empty heap, which is not listed, until it is taken or has been idle for a while. False if there
 * are enough. */
bool registry_keep_spare(struct bh_heap *heap);
/* NULL if there is none. */
struct bh_heap *registry_take_spare(void);
void registry_drop_spares(void);
/* Unmaps a heap of mapped arenas that is not listed. */
void registry_unmap(struct bh_heap *heap);

/* For request.h; `heap` may be NULL. Gives the calling thread a cache if it can have one. */
struct caller registry_caller(struct bh_heap *heap, const char *call, const void *site);
/* The same for a call that is given a block. Stops the program if that is another heap's. */
struct caller registry_caller_for(struct bh_heap *heap, const char *call, const void *site,
                                  const void *block);

INLINE struct instance *instance_of(struct bh_heap *heap) {
    return heap ? &heap->instance : &process_instance;
}

/* The cache for cache.h's fast paths, or NULL. */
INLINE struct cache *fast_cache_of(const struct bh_heap *heap) {
    return LIKELY(heap) ? heap->caches[thread_number & heap->thread_mask] : thread_cache;
}

INLINE struct guard *guard_of(struct bh_heap *heap) {
    return heap && heap->guard.instance ? &heap->guard : NULL;
}

INLINE void *fail_with(int error) {
    errno = error;
    return NULL;
}
