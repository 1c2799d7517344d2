/* The malloc family while the profiler is on, or has been: request.h's operations, with samples kept track
 * of.
 *
 * A sample takes whole pages, so that no cache accepts it and its free comes here. The program cannot tell:
 * its usable size, and the sizes that it may be freed with, are those of the bin that it would have had.
 */
#pragma once

#include "allocator/observe/profiler.h"
#include "allocator/process/options.h"
#include "allocator/request.h"

extern struct profiler process_profiler;
/* Set with release once the profiler's tables are there, and never cleared. */
extern atomic_bool sampling_has_started;

INLINE bool sampling_is_needed(void) {
    return UNLIKELY(atomic_load_explicit(&sampling_has_started, memory_order_acquire));
}

INLINE bool sampling_may_hold(const void *block) {
    return (uintptr_t)block % PAGE_BYTES == 0 && sampling_is_needed();
}

/* Serves a request that comes before the next sample from the cache. NULL always while profiling is off. */
INLINE void *sampling_try_alloc(struct cache *cache, size_t size_bytes, const void *site) {
    if (size_bytes >= (size_t)cache->sample_countdown_bytes)
        return NULL;
    void *block = cache_try_alloc_diverted(cache, size_bytes, site);
    if (LIKELY(block))
        cache->sample_countdown_bytes -= (ptrdiff_t)size_bytes;
    return block;
}

void *sampling_alloc(const struct caller *caller, struct request request);
void *sampling_realloc(const struct caller *caller, void *block, size_t size_bytes);
void sampling_free(const struct caller *caller, void *block);
void sampling_free_sized(const struct caller *caller, void *block, size_t size_bytes, size_t alignment);
size_t sampling_usable_size(const struct caller *caller, const void *block);

/* The caller keeps this apart from forks and from other calls of it. */
void sampling_configure(const struct caller *caller, const struct options *options);

/* The profiler's locks come after the heap's. */
void sampling_before_fork(void);
void sampling_after_fork(void);
