/* The caches of one heap as a whole: who owns which, and emptying those that their owners do not use.
 *
 * Caches live in the heap, not in thread-local storage, so one whose thread died unannounced can still be
 * read. A thread that ends parks its cache, warm, for the next thread to adopt.
 */
#pragma once

#include "allocator/cache.h"

void caches_init(struct caches *caches, struct heap *heap);

/* Gives the calling thread a cache, or NULL if memory is short. */
struct cache *caches_attach(struct caches *caches);
void caches_detach(struct caches *caches, struct cache *cache);
/* Whether some thread other than the owner of `own` has a cache and is still alive. */
bool caches_have_other_threads(struct caches *caches, const struct cache *own);

/* While diverted, cache_try_alloc() and cache_try_alloc_bin() fail, so that a profiler sees each request. */
void caches_divert(struct caches *caches, bool is_diverted);

/* Empties every cache and depot. `own` is the caller's cache, not entered, or NULL. Where the os has no
 * barrier, the caches of other live threads are left alone. */
void caches_drain_all(struct caches *caches, struct cache *own, const char *call);
/* For the background thread's tick: empties the caches that have been idle or have stale budgets. True if any
 * may need that later. */
bool caches_drain_idle(struct caches *caches, uint64_t now_ns);
/* For a tick with no background thread. */
void caches_drain_parked(struct caches *caches);

/* In the child of a fork, with the lock held: the other threads are gone. */
void caches_orphan_others(struct caches *caches, struct cache *own);
