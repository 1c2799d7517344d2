#include "allocator/pools/source.h"

static NOINLINE void *take_slowly(struct bh_heap *heap, size_t size_bytes, size_t alignment, bool is_optional,
                                  const char *call) {
    int saved_errno = errno;
    void *block = blocks_alloc(
        heap, call, call,
        (struct request){size_bytes, max_size(alignment, MIN_ALIGNMENT), .is_optional = is_optional});
    errno = saved_errno;
    return block;
}

void *source_take(struct bh_heap *heap, size_t size_bytes, size_t alignment, const char *call) {
    struct cache *cache = fast_cache_of(heap);
    void *block = cache && alignment <= MIN_ALIGNMENT && !source_is_watched(heap)
                      ? cache_try_alloc(cache, size_bytes, call)
                      : NULL;
    return block ? block : take_slowly(heap, size_bytes, alignment, true, call);
}

void *source_insist(struct bh_heap *heap, size_t size_bytes, size_t alignment, const char *call) {
    return take_slowly(heap, size_bytes, alignment, false, call);
}

void source_give(struct bh_heap *heap, void *block, const char *call) {
    struct cache *cache = fast_cache_of(heap);
    if (!cache || !cache_try_free(cache, block))
        blocks_free(heap, block, call);
}

bool source_relieve(struct bh_heap *heap, bool *is_trimmed, size_t size_bytes, const char *call) {
    struct caller caller = registry_caller(heap, call, NULL);
    *is_trimmed = !*is_trimmed;
    if (!*is_trimmed)
        return request_call_oom_handler(&caller, size_bytes);
    instance_trim(caller.instance, caller.cache, call);
    return true;
}

void source_count_failure(struct bh_heap *heap) {
    instance_of(heap)->failure_count++;
}

size_t source_capacity_bytes(struct bh_heap *heap) {
    const struct space *space = &instance_of(heap)->heap.space;
    return space->only_arena ? heap->memory.size_bytes : PEEK(space->limit_bytes);
}

bool source_is_watched(struct bh_heap *heap) {
    /* Asking Valgrind costs as much as a block does, and the answer never changes. */
    static _Atomic enum { UNKNOWN, UNWATCHED, WATCHED } process;
    if (UNLIKELY(PEEK(process) == UNKNOWN))
        POKE(process, blocks_are_the_debuggers(NULL) ? WATCHED : UNWATCHED);
    return heap ? guard_of(heap) != NULL : PEEK(process) == WATCHED;
}

static bool is_in_some_heap(const void *address) {
    struct block block;
    lock_acquire(&registry.lock);
    bool is_found = heap_identify(&process_instance.heap, address, &block) != MISTAKE_FOREIGN_POINTER;
    for (struct bh_heap *heap = registry.first; heap && !is_found; heap = heap->next)
        is_found = heap_identify(&heap->instance.heap, address, &block) != MISTAKE_FOREIGN_POINTER;
    lock_release(&registry.lock);
    return is_found;
}

enum mistake source_diagnose(struct bh_heap *heap, const void *address) {
    if (blocks_are_the_debuggers(heap)) {
        /* Only the debugger knows whether this was freed, and where. Reading it has the debugger say. */
        (void)*(const volatile char *)address;
        return MISTAKE_WRONG_OWNER;
    }
    struct instance *instance = instance_of(heap);
    struct block block;
    switch (heap_identify(&instance->heap, address, &block)) {
    case MISTAKE_NONE:
        return (guard_of(heap) ? guard_find_size(&heap->guard, address) == NOT_FOUND
                               : free_block_is_tagged(address, instance->caches.secret))
                   ? MISTAKE_DOUBLE_FREE
                   : MISTAKE_WRONG_OWNER;
    case MISTAKE_INTERIOR_POINTER:
        return block.size_bytes ? MISTAKE_WRONG_OWNER : MISTAKE_DOUBLE_FREE;
    case MISTAKE_FOREIGN_POINTER:
        return is_in_some_heap(address) ? MISTAKE_WRONG_OWNER : MISTAKE_FOREIGN_POINTER;
    default:
        return MISTAKE_DOUBLE_FREE;
    }
}
