#include "allocator/caches.h"

enum {
    PARKED_MAX_COUNT = 4,
    IDLE_TICK_COUNT = 4,
    /* How many milliseconds to wait for a busy cache. Its owner may be stopped, or be waiting out a fork. */
    BUSY_WAIT_COUNT = 200,
};

#define BACKGROUND_CALL "background purge"

void caches_init(struct caches *caches, struct heap *heap) {
    caches->heap = heap;
    /* With the top bit set, no key is 0, so an erased block is never taken for a tagged one. */
    caches->secret = heap->space.os->random(heap->space.os) | bit_of(63);
    lock_init(&caches->lock, heap->space.os);
}

static void link_cache(struct cache **first, struct cache *cache) {
    cache->previous = NULL;
    cache->next = *first;
    if (*first)
        (*first)->previous = cache;
    *first = cache;
}

static void unlink_cache(struct cache **first, struct cache *cache) {
    *(cache->previous ? &cache->previous->next : first) = cache->next;
    if (cache->next)
        cache->next->previous = cache->previous;
}

static void disown(struct caches *caches, struct cache *cache) REQUIRES(caches->lock) {
    unlink_cache(&caches->first, cache);
    BUMP(caches->thread_count, (size_t)-1);
}

static void park(struct caches *caches, struct cache *cache) REQUIRES(caches->lock) {
    cache->thread_id = 0;
    cache->idle_tick_count = 0;
    link_cache(&caches->first_parked, cache);
    caches->parked_count++;
}

static void unpark(struct caches *caches, struct cache *cache) REQUIRES(caches->lock) {
    unlink_cache(&caches->first_parked, cache);
    caches->parked_count--;
}

static void destroy(struct cache *cache, const char *call) {
    cache->call = call;
    cache_drain(cache);
    heap_give_internal_run(cache->caches->heap, cache);
}

/* A thread whose first call came in its last round of TLS destructors never detaches. */
static bool reap_if_dead(struct caches *caches, struct cache *cache) REQUIRES(caches->lock) {
    struct os *os = caches->heap->space.os;
    /* The acquire pairs with the owner's last cache_leave. */
    if (os->thread_is_alive(os, cache->thread_id) ||
        atomic_load_explicit(&cache->state, memory_order_acquire) == CACHE_BUSY)
        return false;
    disown(caches, cache);
    destroy(cache, "thread exit");
    return true;
}

#define FOR_EACH_CACHE(first, cache_)                                                                        \
    for (struct cache * (cache_) = (first), *next_; (cache_) && (next_ = (cache_)->next, true);              \
         (cache_) = next_)

static struct cache *create(struct caches *caches) REQUIRES(caches->lock) {
    /* Each time that the count has doubled, so that the search costs a new thread one system call or two. */
    if (PEEK(caches->thread_count) > caches->reap_at_count) {
        FOR_EACH_CACHE(caches->first, cache) {
            reap_if_dead(caches, cache);
        }
        caches->reap_at_count = 2 * PEEK(caches->thread_count) + PARKED_MAX_COUNT;
    }
    struct zone *home = caches->heap->zones[0];
    struct run_request page = {.page_count = 1, .alignment_pages = 1, .bin = BIN_NONE};
    struct cache *cache = heap_take_run(caches->heap, &home, page, &(struct extent){0});
    if (cache)
        cache_init(cache, caches, home);
    return cache;
}

struct cache *caches_attach(struct caches *caches) {
    struct os *os = caches->heap->space.os;
    int thread_id = os->thread_id(os);
    lock_acquire(&caches->lock);
    struct cache *cache = caches->first_parked;
    if (cache)
        unpark(caches, cache);
    else
        cache = create(caches);
    if (cache) {
        cache->thread_id = thread_id;
        cache_set_gates(cache, true);
        link_cache(&caches->first, cache);
        BUMP(caches->thread_count, 1);
    }
    lock_release(&caches->lock);
    return cache;
}

void caches_detach(struct caches *caches, struct cache *cache) {
    lock_acquire(&caches->lock);
    disown(caches, cache);
    if (caches->parked_count < PARKED_MAX_COUNT)
        park(caches, cache);
    else
        destroy(cache, "thread exit");
    lock_release(&caches->lock);
}

bool caches_have_other_threads(struct caches *caches, const struct cache *own) {
    bool found = false;
    lock_acquire(&caches->lock);
    FOR_EACH_CACHE(caches->first, cache) {
        found = cache != own && !reap_if_dead(caches, cache);
        if (found)
            break;
    }
    lock_release(&caches->lock);
    return found;
}

void caches_divert(struct caches *caches, bool is_diverted) {
    lock_acquire(&caches->lock);
    caches->is_diverted = is_diverted;
    FOR_EACH_CACHE(caches->first, cache) {
        cache_set_gates(cache, true);
    }
    lock_release(&caches->lock);
}

static void close_gates(struct cache *cache) {
    cache->is_closed = true;
    cache_set_gates(cache, false);
}

static bool wait_until_left(struct os *os, struct cache *cache, unsigned *wait_count) {
    for (atomic_uint never = 0; atomic_load_explicit(&cache->state, memory_order_acquire) == CACHE_BUSY;
         --*wait_count) {
        if (!*wait_count)
            return false;
        os->wait(os, &never, 0, MILLISECOND_NS);
    }
    return true;
}

/* The reclaimer's half of the handshake, for the caches that it has closed. False if the os has no barrier.
 */
static bool drain_closed(struct caches *caches, unsigned wait_count, const char *call)
    REQUIRES(caches->lock) {
    struct os *os = caches->heap->space.os;
    bool is_fenced = os->fence_all_threads(os);
    FOR_EACH_CACHE(caches->first, cache) {
        if (!cache->is_closed)
            continue;
        if (is_fenced && wait_until_left(os, cache, &wait_count)) {
            cache->call = call;
            cache_drain(cache);
        }
        cache->is_closed = false;
        cache_set_gates(cache, true);
    }
    return is_fenced;
}

static void destroy_parked(struct caches *caches, unsigned min_idle_tick_count, const char *call)
    REQUIRES(caches->lock) {
    FOR_EACH_CACHE(caches->first_parked, cache) {
        if (cache->idle_tick_count++ >= min_idle_tick_count) {
            unpark(caches, cache);
            destroy(cache, call);
        }
    }
}

void caches_drain_all(struct caches *caches, struct cache *own, const char *call) {
    bool any_closed = false;
    lock_acquire(&caches->lock);
    FOR_EACH_CACHE(caches->first, cache) {
        if (cache == own) {
            own->call = call;
            cache_drain(own);
        } else if (PEEK(cache->may_hold_blocks)) {
            close_gates(cache);
            any_closed = true;
        }
    }
    if (any_closed)
        drain_closed(caches, BUSY_WAIT_COUNT, call);
    destroy_parked(caches, 0, call);
    lock_release(&caches->lock);
    caches_drain_depots(caches, call);
}

static bool has_been_idle(struct cache *cache) {
    uint8_t state = CACHE_USED;
    atomic_compare_exchange_strong(&cache->state, &state, CACHE_IDLE);
    cache->idle_tick_count = state == CACHE_IDLE ? cache->idle_tick_count + 1 : 0;
    return cache->idle_tick_count >= (space_is_tight(&cache->caches->heap->space) ? 1 : IDLE_TICK_COUNT);
}

bool caches_drain_idle(struct caches *caches, uint64_t now_ns) {
    bool any_closed = false, has_work = false;
    lock_acquire(&caches->lock);
    FOR_EACH_CACHE(caches->first, cache) {
        if (!PEEK(cache->may_hold_blocks))
            continue;
        bool is_idle = has_been_idle(cache);
        if (is_idle && reap_if_dead(caches, cache))
            continue;
        if (is_idle || cache_budget_is_stale(cache, now_ns)) {
            close_gates(cache);
            any_closed = true;
        } else {
            has_work = true;
        }
    }
    has_work |= any_closed && drain_closed(caches, 0, BACKGROUND_CALL);
    has_work |= caches->parked_count > 0;
    destroy_parked(caches, IDLE_TICK_COUNT, BACKGROUND_CALL);
    lock_release(&caches->lock);
    caches_drain_depots(caches, BACKGROUND_CALL);
    return has_work;
}

void caches_drain_parked(struct caches *caches) {
    lock_acquire(&caches->lock);
    destroy_parked(caches, 1, "thread exit");
    lock_release(&caches->lock);
}

void caches_orphan_others(struct caches *caches, struct cache *own) UNCHECKED_LOCKING {
    FOR_EACH_CACHE(caches->first, cache) {
        if (cache == own) {
            own->thread_id = caches->heap->space.os->thread_id(caches->heap->space.os);
            continue;
        }
        disown(caches, cache);
        /* One that was being changed cannot be trusted, so its blocks are lost. The others are only parked,
         * since emptying them would copy pages in a child that may be about to exec. */
        if (PEEK(cache->state) != CACHE_BUSY)
            park(caches, cache);
        else
            caches->heap->granted_bytes -= min_size(PEEK(caches->heap->granted_bytes),
                                                    PEEK(cache->budget_bytes) - CACHE_BASE_BUDGET_BYTES);
    }
}
