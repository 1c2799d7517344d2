/* A block that is freed into a heap other than its own. */
#include <buddyheap.h>

#include "tests/contract/harness/blocks.h"

static void *block_of_a_new_heap(struct shape shape) {
    bh_heap *heap = bh_heap_create(NULL);
    REQUIRE(heap);
    void *block = bh_heap_malloc(heap, shape.size_bytes);
    REQUIRE(block);
    return block;
}

SCENARIO(a_block_of_another_heap, .shapes = TIER_SHAPES) {
    bh_heap *heap = bh_heap_create(NULL);
    bh_heap_free(heap, expecting("wrong heap or pool", "bh_heap_free", block_of_a_new_heap(shape)));
}

SCENARIO(a_block_from_malloc_given_to_a_heap, .shapes = TIER_SHAPES) {
    bh_heap *heap = bh_heap_create(NULL);
    bh_heap_free(heap, expecting("wrong heap or pool", "bh_heap_free", allocate(shape)));
}

/* The malloc family knows of no other heaps. */
SCENARIO(a_block_of_a_heap_given_to_free, .shapes = TIER_SHAPES) {
    free(expecting("foreign pointer", "free", block_of_a_new_heap(shape)));
}
