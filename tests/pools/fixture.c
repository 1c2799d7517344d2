#include "tests/pools/fixture.h"

struct fake_os fake;

bh_heap *open_heap_with(struct bh_heap_options options) {
    fake_os_init(&fake, 4 * KIB);
    bh_heap *heap = lifetime_create_on(&fake.os, &options);
    CU_ASSERT_FATAL(heap != NULL);
    return heap;
}

bh_heap *open_heap(size_t limit_bytes) {
    return open_heap_with((struct bh_heap_options){.limit_bytes = limit_bytes});
}

static bool count_block(void *block, size_t usable_bytes, void *count) {
    (void)block, (void)usable_bytes;
    return ++*(size_t *)count;
}

size_t live_block_count(bh_heap *heap) {
    size_t count = 0;
    bh_heap_walk(heap, count_block, &count);
    return count;
}

void close_heap(bh_heap *heap) {
    CU_ASSERT_PTR_NULL(bh_heap_check(heap));
    CU_ASSERT_EQUAL(live_block_count(heap), 0);
    bh_heap_destroy(heap);
    fake_os_destroy(&fake);
}

void *fill_heap(bh_heap *heap) {
    void *filling = NULL;
    for (size_t size_bytes = 4 * KIB; size_bytes; size_bytes -= size_bytes > KIB ? 128 : 16)
        for (void **block; (block = bh_heap_malloc(heap, size_bytes)); filling = block)
            *block = filling;
    return filling;
}

void unfill_heap(bh_heap *heap, void *filling) {
    for (void *next; filling; filling = next) {
        next = *(void **)filling;
        bh_heap_free(heap, filling);
    }
}

static unsigned char pattern_of(const void *block) {
    return (uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15) >> 56;
}

void *stamp(void *block, size_t size_bytes) {
    return block ? memset(block, pattern_of(block), size_bytes) : NULL;
}

bool is_stamped(const void *block, size_t size_bytes) {
    const unsigned char *bytes = block;
    return !size_bytes || (bytes[0] == pattern_of(block) && memcmp(bytes, bytes + 1, size_bytes - 1) == 0);
}

void sweep_failures(bool (*scenario)(bh_heap *heap)) {
    size_t failure_count = 0;
    for (size_t limit_bytes = BH_HEAP_MIN_BYTES;; limit_bytes += PAGE_BYTES, failure_count++) {
        bh_heap *heap = open_heap(limit_bytes);
        bool has_passed = scenario(heap);
        close_heap(heap);
        if (has_passed)
            break;
    }
    CU_ASSERT(failure_count > 10);
    for (size_t pass_count = 0, fault_count = 1; fault_count; pass_count++)
        for (size_t lasts = 0; lasts < 2; lasts++) {
            bh_heap *heap = open_heap(0);
            fake_os_fail(&fake, FAKE_ANY, pass_count, lasts ? SIZE_MAX : 1);
            CU_ASSERT(scenario(heap) || fake.fault_count);
            fault_count = fake.fault_count;
            fake_os_fail(&fake, 0, 0, 0);
            CU_ASSERT(scenario(heap));
            close_heap(heap);
        }
}
