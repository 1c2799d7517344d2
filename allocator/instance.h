/* One whole allocator. All state hangs off this struct: the process has one, and anyone can make more. */
#pragma once

#include "allocator/background.h"

/* Returns true if it has freed something, so that the request is worth another try. */
typedef bool oom_handler(size_t size_bytes, void *context);

struct instance {
    struct heap heap;
    struct caches caches;
    struct background background;
    oom_handler *oom_handler; /* These two are guarded by caches.lock. */
    void *oom_context;
    atomic_size_t failure_count;
    atomic_bool has_oversized_blocks; /* Once realloc has left one, a sized free may name any smaller size. */
};

/* `instance` must be zero. See heap_init() and heap_init_in_memory(). No background thread is allowed yet. */
bool instance_init(struct instance *instance, struct os *os, size_t arena_bytes);
bool instance_init_in_memory(struct instance *instance, struct os *os, void *memory, size_t size_bytes);
/* Releases everything at once. No other thread may be using it. */
void instance_destroy(struct instance *instance);

void instance_set_oom_handler(struct instance *instance, oom_handler *handler, void *context);
/* SIZE_MAX for none. Live blocks stay, whatever the limit. */
void instance_set_limit(struct instance *instance, struct cache *own, size_t limit_bytes);
/* Only for an instance of mapped arenas. */
void instance_allow_background(struct instance *instance, bool allowed);

/* For a thread that is ending; caches_attach() gave it the cache. It must make no further use of it. */
void instance_detach(struct instance *instance, struct cache *cache);

/* In all of these, `own` is the calling thread's cache, or NULL. */
/* Empties the caches and gives back all that can be. True if the footprint fell. */
bool instance_trim(struct instance *instance, struct cache *own, const char *call);
/* The first broken invariant of the heap or of `own`, or NULL. */
const char *instance_check(struct instance *instance, struct cache *own);

void instance_before_fork(struct instance *instance);
void instance_after_fork_in_parent(struct instance *instance);
void instance_after_fork_in_child(struct instance *instance, struct cache *own);
