#include "allocator/background.h"

/* Below this there is less to give back than the thread's own stack costs. */
#define MIN_FOOTPRINT_BYTES (2 * MIB)
/* So that a program that keeps going from one thread to two does not pay for a third each time. */
#define RESTART_DELAY_NS TICK_NS
#define RETRY_DELAY_NS (10 * TICK_NS)
/* Frees cannot start the thread, so it stays, ticking slowly, while they could leave caches pinning this
 * much. */
#define WATCHED_FOOTPRINT_BYTES (16 * MIB)
#define WATCH_INTERVAL_NS (5 * TICK_NS)

void background_init(struct background *background, struct caches *caches) {
    background->caches = caches;
    lock_init(&background->lock, caches->lock.os);
}

void background_end_deferral(struct caches *caches) {
    caches->heap->purging_is_deferred = false;
    if (PEEK(caches->heap->granted_bytes))
        caches_drain_all(caches, NULL, "background purge");
    caches_drain_depots(caches, "background purge");
    heap_purge_excess(caches->heap);
}

bool background_tick(struct background *background, uint64_t now_ns) {
    bool has_work = heap_tick(background->caches->heap, now_ns);
    void (*hook)(uint64_t) = background->tick_hook;
    if (hook)
        hook(now_ns);
    return has_work;
}

static bool is_worth_watching(struct caches *caches) {
    return PEEK(caches->heap->space.footprint_bytes) >= WATCHED_FOOTPRINT_BYTES &&
           caches_have_other_threads(caches, NULL);
}

static void *run(void *argument) {
    struct background *background = argument;
    struct caches *caches = background->caches;
    struct os *os = caches->lock.os;
    for (bool has_work = true; (has_work || is_worth_watching(caches)) && PEEK(caches->thread_count) > 1;) {
        os->wait(os, &background->must_stop, false, has_work ? TICK_NS : WATCH_INTERVAL_NS);
        if (background->must_stop)
            break;
        uint64_t now_ns = os->now_ns(os);
        has_work = caches_drain_idle(caches, now_ns);
        has_work |= background_tick(background, now_ns);
    }
    background_end_deferral(caches);
    return NULL;
}

static void join(struct background *background) REQUIRES(background->lock) {
    struct os *os = background->lock.os;
    if (background->thread)
        os->join(os, background->thread);
    background->thread = 0;
}

void background_start(struct background *background, const struct cache *own, uint64_t now_ns) {
    struct caches *caches = background->caches;
    struct os *os = background->lock.os;
    if (PEEK(caches->heap->space.footprint_bytes) < MIN_FOOTPRINT_BYTES ||
        PEEK(caches->lock.forking_thread) || !lock_try(&background->lock))
        return;
    if (background_is_wanted(background, now_ns) && caches_have_other_threads(caches, own)) {
        join(background);
        background->must_stop = false;
        caches->heap->purging_is_deferred = true;
        background->thread = os->spawn(os, run, background);
        if (!background->thread) {
            POKE(background->not_before_ns, now_ns + RETRY_DELAY_NS);
            background_end_deferral(caches);
        }
    }
    lock_release(&background->lock);
}

void background_stop(struct background *background) {
    struct os *os = background->lock.os;
    lock_acquire(&background->lock);
    if (background->thread) {
        background->must_stop = true;
        os->wake_one(os, &background->must_stop);
        join(background);
        POKE(background->not_before_ns, os->now_ns(os) + RESTART_DELAY_NS);
    }
    lock_release(&background->lock);
}

bool background_forget(struct background *background) {
    lock_init(&background->lock, background->lock.os);
    bool had_thread = background->thread;
    background->thread = 0;
    return had_thread || PEEK(background->caches->heap->purging_is_deferred);
}
