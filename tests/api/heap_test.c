#include "tests/support/test.h"

#include <buddyheap.h>

TEST(every_kind_of_heap_hands_out_blocks) {
    static char memory[BH_HEAP_MIN_BYTES + 1];
    for (int kind = 0; kind < 4; kind++) {
        bh_heap *heap =
            bh_heap_create(&(struct bh_heap_options){.single_threaded = kind & 1,
                                                     .memory = kind & 2 ? memory + 1 : NULL,
                                                     .memory_bytes = kind & 2 ? BH_HEAP_MIN_BYTES : 0});
        CU_ASSERT_PTR_NOT_NULL_FATAL(heap);
        void *block = bh_heap_calloc(heap, 1, 100);
        CU_ASSERT(bh_heap_usable_size(heap, block) >= 100);
        bh_heap_free(heap, block);
        CU_ASSERT_PTR_NULL(bh_heap_check(heap));
        bh_heap_destroy(heap);
    }
}
