#include "allocator/instance.h"

static bool init_upper_layers(struct instance *instance) {
    caches_init(&instance->caches, &instance->heap);
    background_init(&instance->background, &instance->caches);
    return true;
}

bool instance_init(struct instance *instance, struct os *os, size_t arena_bytes) {
    return heap_init(&instance->heap, os, arena_bytes) && init_upper_layers(instance);
}

bool instance_init_in_memory(struct instance *instance, struct os *os, void *memory, size_t size_bytes) {
    return heap_init_in_memory(&instance->heap, os, memory, size_bytes) && init_upper_layers(instance);
}

void instance_destroy(struct instance *instance) {
    background_stop(&instance->background);
    heap_destroy(&instance->heap);
}

void instance_set_oom_handler(struct instance *instance, oom_handler *handler, void *context) {
    lock_acquire(&instance->caches.lock);
    instance->oom_handler = handler;
    instance->oom_context = context;
    lock_release(&instance->caches.lock);
}

void instance_set_limit(struct instance *instance, struct cache *own, size_t limit_bytes) {
    POKE(instance->heap.space.limit_bytes, limit_bytes);
    if (space_is_tight(&instance->heap.space))
        instance_trim(instance, own, "bh_configure");
}

void instance_allow_background(struct instance *instance, bool allowed) {
    instance->background.is_allowed = allowed;
    if (!allowed)
        background_stop(&instance->background);
}

void instance_detach(struct instance *instance, struct cache *cache) {
    caches_detach(&instance->caches, cache);
    /* Whoever joins this thread may count on being alone afterwards. */
    if (PEEK(instance->caches.thread_count) <= 1)
        background_stop(&instance->background);
}

bool instance_trim(struct instance *instance, struct cache *own, const char *call) {
    size_t footprint_bytes = PEEK(instance->heap.space.footprint_bytes);
    caches_drain_all(&instance->caches, own, call);
    heap_trim(&instance->heap);
    return PEEK(instance->heap.space.footprint_bytes) < footprint_bytes;
}

const char *instance_check(struct instance *instance, struct cache *own) {
    if (own) {
        cache_enter(own, "check");
        const char *broken = cache_check(own);
        cache_leave(own);
        CHECK_PART(broken);
    }
    return heap_check(&instance->heap);
}

void instance_before_fork(struct instance *instance) {
    lock_hold_for_fork(&instance->caches.lock);
    heap_hold_for_fork(&instance->heap);
}

void instance_after_fork_in_parent(struct instance *instance) {
    heap_release_after_fork(&instance->heap);
    lock_release_after_fork(&instance->caches.lock);
}

/* The locks go last: an earlier fork handler may have started a thread that is waiting for them. */
void instance_after_fork_in_child(struct instance *instance, struct cache *own) {
    bool was_deferred = background_forget(&instance->background);
    caches_orphan_others(&instance->caches, own);
    if (was_deferred)
        background_end_deferral(&instance->caches);
    instance_after_fork_in_parent(instance);
}
