#include "allocator/process/calls.h"

#include <errno.h>

static void *or_enomem(void *block) {
    if (UNLIKELY(!block))
        errno = ENOMEM;
    return block;
}

static void *allocate(const char *call, const void *site, struct request request) {
    struct caller caller = process_caller(call, site);
    return or_enomem(caller.instance ? request_alloc(&caller, request) : NULL);
}

NOINLINE void *call_malloc(size_t size_bytes, const void *site) {
    return allocate("malloc", site, (struct request){.size_bytes = size_bytes, .alignment = MIN_ALIGNMENT});
}

NOINLINE void *call_calloc(size_t size_bytes, const void *site) {
    return allocate("calloc", site, (struct request){size_bytes, MIN_ALIGNMENT, .zeroed = true});
}

NOINLINE void *call_alloc(size_t size_bytes, const void *site, const char *call, size_t alignment) {
    return allocate(call, site, (struct request){.size_bytes = size_bytes, .alignment = alignment});
}

NOINLINE void *call_realloc(void *block, size_t size_bytes, const void *site, const char *call) {
    struct caller caller = process_caller(call, site);
    return or_enomem(request_realloc(&caller, block, size_bytes));
}

NOINLINE void call_free(void *block, const char *call) {
    if (!block)
        return;
    struct caller caller = process_caller(call, NULL);
    request_free(&caller, block);
}

NOINLINE void call_free_sized(void *block, size_t size_bytes, size_t alignment, const char *call) {
    if (!block)
        return;
    struct caller caller = process_caller(call, NULL);
    request_free_sized(&caller, block, size_bytes, alignment);
}

NOINLINE size_t call_usable_size(const void *block) {
    if (!block)
        return 0;
    struct caller caller = process_caller("malloc_usable_size", NULL);
    return request_usable_size(&caller, block);
}
