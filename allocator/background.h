/* The thread that ticks for a program that makes no calls: it empties idle caches and purges.
 *
 * It runs only while the program has two or more threads of its own, because one more thread would break
 * unshare(), setns() and some sandboxes, and only while it has work or the heap is large. While it runs,
 * purging is deferred to it.
 */
#pragma once

#include "allocator/caches.h"

struct background {
    struct caches *caches;
    atomic_bool is_allowed;
    _Atomic uint64_t not_before_ns;
    /* Called with no lock held after each tick, whichever thread made it; or NULL. */
    void (*_Atomic tick_hook)(uint64_t now_ns);
    atomic_uint must_stop;
    struct lock lock; /* Held to start or to join the thread. The thread itself never takes it. */
    uintptr_t thread; /* Running or ended, and not yet joined; or 0. */
};

void background_init(struct background *background, struct caches *caches);

/* Ticks the heap. True if a later tick could purge more. */
bool background_tick(struct background *background, uint64_t now_ns);

/* Whether background_start() might do anything. */
INLINE bool background_is_wanted(const struct background *background, uint64_t now_ns) {
    const struct caches *caches = background->caches;
    return !PEEK(caches->heap->purging_is_deferred) && PEEK(background->is_allowed) &&
           PEEK(caches->thread_count) > 1 && now_ns >= PEEK(background->not_before_ns);
}

/* It allocates, so the caller holds no lock and has not entered `own`. Never call it from `free`: glibc frees
 * while it holds the lock that creating a thread needs. */
void background_start(struct background *background, const struct cache *own, uint64_t now_ns);
/* Returns once the thread is gone. */
void background_stop(struct background *background);
/* In the child of a fork. True if the thread may have been running, so that the deferral must be ended. */
bool background_forget(struct background *background);
/* Takes back what was allowed only because a thread would come for it. */
void background_end_deferral(struct caches *caches);
