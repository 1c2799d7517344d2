#include "tests/bench/sharing/calls.h"

void *traced_malloc(const struct caller *caller, size_t size_bytes) {
    void *block = cache_try_alloc(caller->cache, size_bytes, caller->site);
    return block ? block
                 : request_alloc(caller,
                                 (struct request){.size_bytes = size_bytes, .alignment = MIN_ALIGNMENT});
}

void traced_free(const struct caller *caller, void *block) {
    if (!cache_try_free(caller->cache, block))
        request_free(caller, block);
}
