#include "allocator/process/calls.h"

#include "allocator/process/sampling.h"

#include <errno.h>
#include <string.h>

static void *or_enomem(void *block) {
    if (UNLIKELY(!block))
        errno = ENOMEM;
    return block;
}

/* Out of line, so that its callers need no stack frame for the requests that profiling diverts to them. */
static NOINLINE void *alloc_slowly(size_t size_bytes, const void *site, const char *call, size_t alignment,
                                   bool zeroed) {
    struct caller caller = process_caller(call, site);
    struct request request = {size_bytes, alignment, .zeroed = zeroed};
    if (UNLIKELY(!caller.instance))
        return or_enomem(NULL);
    return or_enomem(sampling_is_needed() ? sampling_alloc(&caller, request)
                                          : request_alloc(&caller, request));
}

NOINLINE void *call_malloc(size_t size_bytes, const void *site) {
    void *block = sampling_try_alloc(thread_cache, size_bytes, site);
    return block ? block : alloc_slowly(size_bytes, site, "malloc", MIN_ALIGNMENT, false);
}

NOINLINE void *call_calloc(size_t size_bytes, const void *site) {
    void *block = sampling_try_alloc(thread_cache, size_bytes, site);
    return block ? memset(block, 0, size_bytes)
                 : alloc_slowly(size_bytes, site, "calloc", MIN_ALIGNMENT, true);
}

NOINLINE void *call_alloc(size_t size_bytes, const void *site, const char *call, size_t alignment) {
    void *block = alignment <= MIN_ALIGNMENT ? sampling_try_alloc(thread_cache, size_bytes, site) : NULL;
    return block ? block : alloc_slowly(size_bytes, site, call, alignment, false);
}

NOINLINE void *call_realloc(void *block, size_t size_bytes, const void *site, const char *call) {
    struct caller caller = process_caller(call, site);
    return or_enomem(sampling_is_needed() ? sampling_realloc(&caller, block, size_bytes)
                                          : request_realloc(&caller, block, size_bytes));
}

NOINLINE void call_free(void *block, const char *call) {
    if (!block)
        return;
    struct caller caller = process_caller(call, NULL);
    if (sampling_may_hold(block))
        sampling_free(&caller, block);
    else
        request_free(&caller, block);
}

NOINLINE void call_free_sized(void *block, size_t size_bytes, size_t alignment, const char *call) {
    if (!block)
        return;
    struct caller caller = process_caller(call, NULL);
    if (sampling_may_hold(block))
        sampling_free_sized(&caller, block, size_bytes, alignment);
    else
        request_free_sized(&caller, block, size_bytes, alignment);
}

NOINLINE size_t call_usable_size(const void *block) {
    if (!block)
        return 0;
    struct caller caller = process_caller("malloc_usable_size", NULL);
    return sampling_may_hold(block) ? sampling_usable_size(&caller, block)
                                    : request_usable_size(&caller, block);
}
