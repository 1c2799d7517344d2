/* Pools and regions on one heap over the fake os, which may have a small limit or live in given memory.
 *
 * Setup bytes: 0 the os, 1 the kind of heap, 2 its size, and 7 from 128 up a mistake to end with.
 */
#include "fuzz/harness/target.h"
#include "allocator/api/lifetime.h"
#include "fuzz/api/pools/shadow.h"
#include "fuzz/fake_os_ops.h"

static void open_heap(const uint8_t *setup) {
    static char memory[BH_HEAP_MIN_BYTES + 255 * PAGE_BYTES];
    size_t size_bytes = BH_HEAP_MIN_BYTES + setup[2] * PAGE_BYTES;
    struct bh_heap_options options = {.single_threaded = setup[1] & 4};
    shadow.is_limited = setup[1] % 4;
    if (setup[1] % 4 == 3) {
        options.memory = memory;
        options.memory_bytes = size_bytes;
    } else if (shadow.is_limited) {
        options.limit_bytes = setup[1] % 4 == 1 ? size_bytes : 8 * size_bytes;
    }
    fake_os_open(&shadow.fake, setup[0]);
    shadow.fake.live = &shadow.live;
    shadow.last_serial = 0;
    shadow.heap = lifetime_create_on(&shadow.fake.os, &options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct fuzz_input input = fuzz_open(data, size_bytes);
    fuzz_begin("setup");
    open_heap(input.setup);
    FUZZ_CHECK(shadow.heap, "needless-failure", "there is no heap");
    for (struct fuzz_op op; fuzz_next(&input, &op);)
        if (!fake_os_step(&shadow.fake, &op) && !fuzz_dispatch(pool_operations, 0, NULL, &op))
            fuzz_dispatch(region_operations, POOL_CODE_COUNT, NULL, &op);
    fuzz_begin("the end");
    fake_os_recover(&shadow.fake);
    /* A heap in given memory has an os of its own, whose deaths the fake one cannot catch. */
    bool has_erred =
        input.setup[7] >= 128 && input.setup[1] % 4 != 3 && commit_pool_mistake(input.setup[7] - 128U);
    destroy_pools();
    destroy_regions();
    FUZZ_CHECK(has_erred || heap_is_empty(shadow.heap), "leak", "the heap has a live block");
    bh_heap_destroy(shadow.heap);
    fake_os_destroy(&shadow.fake);
    return 0;
}
