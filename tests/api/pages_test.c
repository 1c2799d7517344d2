#include "tests/api/fixture.h"

#include <string.h>

static void take_every_order(bh_heap *heap, unsigned end_order) {
    void *blocks[BH_ORDER_COUNT];
    for (unsigned order = 0; order < end_order; order++) {
        blocks[order] = bh_pages_alloc(heap, order);
        CU_ASSERT_FATAL(blocks[order] && (uintptr_t)blocks[order] % (BH_PAGE_BYTES << order) == 0);
        ((char *)blocks[order])[(BH_PAGE_BYTES << order) - 1] = 1;
    }
    for (unsigned order = 0; order < end_order; order++)
        bh_pages_free(heap, blocks[order], order);
}

TEST(pages_by_order_are_aligned_to_their_size) {
    FOR_EACH_KIND(kind) {
        bool is_in_memory = kind & KIND_IN_MEMORY;
        bh_heap *heap = open_heap(kind, is_in_memory ? 4 * MIB : 0, (struct bh_heap_options){0});
        take_every_order(heap, is_in_memory ? 8 : 14);
        CU_ASSERT_EQUAL(count_live(heap), 0);
        close_heap(heap);
    }
    take_every_order(NULL, 13);
}

TEST(exact_counts_split_and_coalesce) {
    bh_heap *heap = open_heap(KIND_IN_MEMORY, 4 * MIB, (struct bh_heap_options){0});
    size_t before[BH_ORDER_COUNT], after[BH_ORDER_COUNT], expected_count = free_page_count(heap);
    bh_pages_count_free(heap, before);
    void *runs[30];
    for (size_t i = 0; i < ARRAY_COUNT(runs); i++) {
        runs[i] = memset(bh_pages_alloc_exact(heap, i + 1), 1, (i + 1) * BH_PAGE_BYTES);
        CU_ASSERT_EQUAL(free_page_count(heap), expected_count -= i + 1);
    }
    for (size_t step = 0; step < ARRAY_COUNT(runs); step++)
        bh_pages_free_exact(heap, runs[step * 7 % 30], step * 7 % 30 + 1);
    bh_pages_count_free(heap, after);
    CU_ASSERT_EQUAL(memcmp(before, after, sizeof before), 0);
    void *all = bh_pages_alloc_exact(heap, free_page_count(heap));
    CU_ASSERT(all && free_page_count(heap) == 0);
    CU_ASSERT(FAILS_WITH(ENOMEM, bh_pages_alloc(heap, 0)));
    close_heap(heap);
}

TEST(wrong_page_requests_are_refused) {
    CU_ASSERT(FAILS_WITH(EINVAL, bh_pages_alloc(NULL, BH_ORDER_COUNT)));
    CU_ASSERT(FAILS_WITH(EINVAL, bh_pages_alloc_exact(NULL, 0)));
    CU_ASSERT(FAILS_WITH(ENOMEM, bh_pages_alloc_exact(NULL, SIZE_MAX / BH_PAGE_BYTES + 2)));
    bh_pages_free(NULL, NULL, 0);
}
