#include "tests/api/fixture.h"

#include "allocator/api/registry.h"

#include <stdlib.h>
#include <string.h>

static char *memory;

bh_heap *open_heap(unsigned kind, size_t size_bytes, struct bh_heap_options options) {
    options.single_threaded = kind & KIND_SINGLE_THREADED;
    if (kind & KIND_IN_MEMORY) {
        memory = memset(malloc(size_bytes + 3), 0xa5, size_bytes + 3);
        options.memory = memory + 3;
        options.memory_bytes = size_bytes;
    } else {
        options.limit_bytes = size_bytes;
    }
    bh_heap *heap = bh_heap_create(&options);
    CU_ASSERT_PTR_NOT_NULL_FATAL(heap);
    return heap;
}

void close_heap(bh_heap *heap) {
    CU_ASSERT_PTR_NULL(bh_heap_check(heap));
    bh_heap_destroy(heap);
    free(memory);
    memory = NULL;
}

static bool count_one(void *block, size_t usable_bytes, void *count) {
    (void)block, (void)usable_bytes;
    ++*(size_t *)count;
    return true;
}

size_t count_live(bh_heap *heap) {
    size_t count = 0;
    bh_heap_walk(heap, count_one, &count);
    return count;
}

size_t free_page_count(bh_heap *heap) {
    size_t counts[BH_ORDER_COUNT], page_count = 0;
    bh_pages_count_free(heap, counts);
    for (unsigned order = 0; order < BH_ORDER_COUNT; order++)
        page_count += counts[order] << order;
    return page_count;
}

size_t footprint_of(bh_heap *heap) {
    return instance_of(heap)->heap.space.footprint_bytes;
}

bool is_filled(const void *block, int byte, size_t size_bytes) {
    const char *bytes = block;
    return !size_bytes || (bytes[0] == (char)byte && !memcmp(bytes, bytes + 1, size_bytes - 1));
}

size_t random_size(unsigned *seed, unsigned max_log) {
    size_t base = (size_t)1 << (unsigned)rand_r(seed) % max_log;
    return base + (size_t)rand_r(seed) % base;
}
