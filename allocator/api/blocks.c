/* The malloc family on a heap, singly and in batches. */
#include "allocator/api/blocks.h"

#include "allocator/api/debugger.h"
#include "allocator/process/calls.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#define SITE __builtin_return_address(0)

bool blocks_are_the_debuggers(const struct bh_heap *heap) {
    return !heap && debugger_is_present();
}

static void *alloc_from_debugger(struct request request) {
    void *block = NULL;
    if (request.size_bytes > PTRDIFF_MAX ||
        posix_memalign(&block, max_size(request.alignment, MIN_ALIGNMENT), request.size_bytes) != 0)
        return NULL;
    return request.zeroed ? memset(block, 0, request.size_bytes) : block;
}

static void *alloc_from_process(const char *call, const void *site, struct request request) {
    if (debugger_is_present())
        return alloc_from_debugger(request);
    if (!request.is_exact && !request.is_optional)
        return request.zeroed ? call_calloc(request.size_bytes, site)
                              : call_alloc(request.size_bytes, site, call, request.alignment);
    struct caller caller = process_caller(call, site);
    return caller.instance ? request_alloc(&caller, request) : NULL;
}

void *blocks_alloc(struct bh_heap *heap, const char *call, const void *site, struct request request) {
    void *block;
    if (heap) {
        struct caller caller = registry_caller(heap, call, site);
        block =
            guard_of(heap) ? guard_alloc(&heap->guard, &caller, request) : request_alloc(&caller, request);
    } else {
        block = alloc_from_process(call, site, request);
    }
    return LIKELY(block) ? block : fail_with(ENOMEM);
}

/* The fast path of a single-threaded heap in its caller's memory. */
INLINE bool try_free_in_memory(struct bh_heap *heap, void *block) {
    const struct space *space = &heap->instance.heap.space;
    if (!space->only_arena || !heap->sole_cache || (uintptr_t)block % MIN_ALIGNMENT ||
        !space_find_arena(space, block))
        return false;
    const struct arena *arena = space->only_arena;
    unsigned bin = bin_of_start(arena->bins, arena->starts, arena_offset(arena, block));
    return cache_try_free_bin(heap->sole_cache, bin, block);
}

static NOINLINE void free_slowly(struct bh_heap *heap, void *block, const char *call) {
    if (blocks_are_the_debuggers(heap)) {
        free(block);
        return;
    }
    struct caller caller = registry_caller_for(heap, call, NULL, block);
    if (!heap)
        call_free(block, call);
    else if (guard_of(heap))
        guard_free(&heap->guard, &caller, block);
    else
        request_free(&caller, block);
}

NOINLINE void blocks_free(struct bh_heap *heap, void *block, const char *call) {
    if (block && !(heap && try_free_in_memory(heap, block)))
        free_slowly(heap, block, call);
}

size_t blocks_usable_size(struct bh_heap *heap, const void *block, const char *call, enum mistake if_freed) {
    if (blocks_are_the_debuggers(heap))
        return malloc_usable_size((void *)block);
    struct caller caller = registry_caller_for(heap, call, NULL, block);
    if (!heap)
        return call_usable_size(block);
    if (guard_of(heap))
        return guard_size(&heap->guard, &caller, block, if_freed);
    struct block found;
    if (heap_identify(&caller.instance->heap, block, &found) == MISTAKE_DOUBLE_FREE)
        mistake_report(caller.instance->heap.space.os, if_freed, call, block, found.size_bytes);
    return request_usable_size(&caller, block);
}

static NOINLINE void *malloc_slowly(struct bh_heap *heap, size_t size_bytes, const char *call,
                                    const void *site) {
    return blocks_alloc(heap, call, site,
                        (struct request){.size_bytes = size_bytes, .alignment = MIN_ALIGNMENT});
}

INLINE void *try_alloc(struct bh_heap *heap, size_t size_bytes, const void *site) {
    struct cache *cache = fast_cache_of(heap);
    return LIKELY(cache) || (cache = heap->sole_cache) ? cache_try_alloc(cache, size_bytes, site) : NULL;
}

INLINE void *alloc_plain(struct bh_heap *heap, size_t size_bytes, const char *call, const void *site) {
    void *block = try_alloc(heap, size_bytes, site);
    return LIKELY(block) ? block : malloc_slowly(heap, size_bytes, call, site);
}

INLINE void free_any(struct bh_heap *heap, void *block, const char *call) {
    struct cache *cache = fast_cache_of(heap);
    if (UNLIKELY(!cache || !cache_try_free(cache, block)))
        blocks_free(heap, block, call);
}

static NOINLINE void *malloc_unlisted(struct bh_heap *heap, size_t size_bytes, const void *site) {
    return alloc_plain(heap, size_bytes, "bh_heap_malloc", site);
}

HOT void *bh_heap_malloc(bh_heap *heap, size_t size_bytes) {
    struct cache *cache = fast_cache_of(heap);
    void *block = LIKELY(cache) ? cache_try_alloc_listed(cache, size_bytes) : NULL;
    return LIKELY(block) ? block : malloc_unlisted(heap, size_bytes, SITE);
}

HOT void bh_heap_free(bh_heap *heap, void *block) {
    free_any(heap, block, "bh_heap_free");
}

void *bh_heap_calloc(bh_heap *heap, size_t count, size_t each_bytes) {
    size_t size_bytes;
    if (UNLIKELY(__builtin_mul_overflow(count, each_bytes, &size_bytes)))
        size_bytes = SIZE_MAX;
    void *block = try_alloc(heap, size_bytes, SITE);
    return LIKELY(block) ? memset(block, 0, size_bytes)
                         : blocks_alloc(heap, "bh_heap_calloc", SITE,
                                        (struct request){size_bytes, MIN_ALIGNMENT, .zeroed = true});
}

void *bh_heap_aligned_alloc(bh_heap *heap, size_t alignment, size_t size_bytes) {
    if (UNLIKELY(!is_power_of_two(alignment)))
        return fail_with(EINVAL);
    struct cache *cache = fast_cache_of(heap);
    void *block = cache && size_bytes <= BIN_MAX_BYTES && alignment <= PAGE_BYTES
                      ? cache_try_alloc_bin(cache, bin_for_aligned(size_bytes, alignment), SITE)
                      : NULL;
    return LIKELY(block) ? block
                         : blocks_alloc(heap, "bh_heap_aligned_alloc", SITE,
                                        (struct request){.size_bytes = size_bytes, .alignment = alignment});
}

/* A guarded block moves, so that a stale pointer to it is caught. But shrinking must not fail. */
static void *realloc_guarded(struct bh_heap *heap, const struct caller *caller, void *block,
                             size_t size_bytes) {
    size_t old_bytes = guard_size(&heap->guard, caller, block, MISTAKE_USE_AFTER_FREE);
    struct request request = {size_bytes, MIN_ALIGNMENT, .is_optional = size_bytes <= old_bytes};
    void *moved = guard_alloc(&heap->guard, caller, request);
    if (moved) {
        memcpy(moved, block, min_size(old_bytes, size_bytes));
        guard_free(&heap->guard, caller, block);
    } else if (size_bytes <= old_bytes) {
        guard_shrink(&heap->guard, block, size_bytes);
        return block;
    }
    return moved;
}

void *bh_heap_realloc(bh_heap *heap, void *block, size_t size_bytes) {
    if (!block)
        return alloc_plain(heap, size_bytes, __func__, SITE);
    if (!size_bytes) {
        free_any(heap, block, __func__);
        return NULL;
    }
    if (blocks_are_the_debuggers(heap))
        return size_bytes <= PTRDIFF_MAX ? realloc(block, size_bytes) : fail_with(ENOMEM);
    struct caller caller = registry_caller_for(heap, __func__, SITE, block);
    if (!heap)
        return call_realloc(block, size_bytes, SITE, __func__);
    void *moved = guard_of(heap) ? realloc_guarded(heap, &caller, block, size_bytes)
                                 : request_realloc(&caller, block, size_bytes);
    return LIKELY(moved) ? moved : fail_with(ENOMEM);
}

static NOINLINE void free_sized_slowly(struct bh_heap *heap, void *block, size_t size_bytes) {
    const char *call = "bh_heap_free_sized";
    if (!block || blocks_are_the_debuggers(heap)) {
        blocks_free(heap, block, call);
        return;
    }
    struct caller caller = registry_caller_for(heap, call, NULL, block);
    if (!heap)
        call_free_sized(block, size_bytes, 0, call);
    else if (!guard_of(heap))
        request_free_sized(&caller, block, size_bytes, 0);
    else if (guard_size(&heap->guard, &caller, block, MISTAKE_DOUBLE_FREE) == size_bytes)
        guard_free(&heap->guard, &caller, block);
    else
        mistake_report(&heap->os, MISTAKE_WRONG_SIZE, call, block, guard_find_size(&heap->guard, block));
}

void bh_heap_free_sized(bh_heap *heap, void *block, size_t size_bytes) {
    struct cache *cache = fast_cache_of(heap);
    if (UNLIKELY(!cache || !cache_try_free_sized(cache, block, size_bytes)))
        free_sized_slowly(heap, block, size_bytes);
}

size_t bh_heap_usable_size(bh_heap *heap, const void *block) {
    struct cache *cache = fast_cache_of(heap);
    size_t bin = cache ? cache_find_bin(cache, block) : BIN_NONE;
    if (LIKELY(bin != BIN_NONE && bin != BIN_RUN && !free_block_is_tagged(block, cache->secret)))
        return bin_bytes((unsigned)bin);
    return block ? blocks_usable_size(heap, block, __func__, MISTAKE_USE_AFTER_FREE) : 0;
}

size_t bh_heap_good_size(bh_heap *heap, size_t size_bytes) {
    if (size_bytes > PTRDIFF_MAX || (!heap && !registry_start())) {
        errno = ENOMEM;
        return 0;
    }
    return guard_of(heap) || blocks_are_the_debuggers(heap)
               ? size_bytes
               : request_good_size(instance_of(heap), size_bytes);
}

/* As many as the cache has at hand. */
INLINE size_t try_alloc_many(struct cache *cache, size_t size_bytes, void **blocks, size_t count,
                             const void *site) {
    size_t done = 0;
    cache_mark_busy(cache);
    if (size_bytes < ACQUIRE(size_t, cache->size_gate))
        for (size_t bin = bin_for(size_bytes); done < count && (blocks[done] = cache_pop(cache, bin, site));)
            done++;
    cache_leave(cache);
    return done;
}

size_t bh_heap_malloc_batch(bh_heap *heap, size_t size_bytes, void **blocks, size_t count) {
    size_t done = 0;
    while (done < count && (blocks[done] = alloc_plain(heap, size_bytes, __func__, SITE))) {
        struct cache *cache = fast_cache_of(heap);
        done++;
        if (cache)
            done += try_alloc_many(cache, size_bytes, blocks + done, count - done, SITE);
    }
    return done;
}

/* Up to the first that the cache will not take. */
INLINE size_t try_free_many(struct cache *cache, void *const *blocks, size_t count) {
    size_t done = 0, bin;
    cache_mark_busy(cache);
    while (done < count && cache_recognise(cache, blocks[done], &bin) && cache_push(cache, bin, blocks[done]))
        done++;
    cache_leave(cache);
    return done;
}

void bh_heap_free_batch(bh_heap *heap, void *const *blocks, size_t count) {
    for (size_t done = 0; done < count; done++) {
        struct cache *cache = fast_cache_of(heap);
        if (cache)
            done += try_free_many(cache, blocks + done, count - done);
        if (done < count)
            blocks_free(heap, blocks[done], __func__);
    }
}
