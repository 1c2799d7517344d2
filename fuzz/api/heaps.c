/* A bh_heap of any kind on the fake os. Setup byte 0 is for the os, and 1 to 3 are for the heap. */
#include "allocator/api/lifetime.h"
#include "allocator/api/recycle.h"
#include "fuzz/api/heap_ops.h"
#include "fuzz/fake_os_ops.h"
#include "fuzz/harness/report.h"
#include "fuzz/harness/target.h"

#include <stdlib.h>

static struct fake_os fake;

/* Ends with blocks still live, and half of the time by way of the path that keeps a heap for reuse. */
static void destroy(bh_heap *heap, bool is_recycled) {
    fuzz_begin("destroy");
    fake.live = NULL;
    if (!is_recycled) {
        bh_heap_destroy(heap);
        return;
    }
    registry_remove(heap);
    heap->sole_cache = NULL;
    if (recycle_instance(&heap->instance)) {
        heap_model.live.count = 0;
        heap->thread_mask = 0;
        heap_ops_check();
    }
    registry_unmap(heap);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct fuzz_input input = fuzz_open(data, size_bytes);
    struct heap_plan plan = heap_ops_plan(input.setup + 1);
    fake_os_open(&fake, input.setup[0]);
    registry.swept_ns = fake.now_ns;
    bh_heap *heap = lifetime_create_on(&fake.os, &plan.options);
    FUZZ_CHECK(heap, "create-fails", "errno is %d", errno);
    heap_ops_open(heap, plan.capacity_bytes, &fake);
    fake.live = &heap_model.live;
    for (struct fuzz_op op; fuzz_next(&input, &op);) {
        if (!heap_ops_step(&op))
            fake_os_step(&fake, &op);
        size_t footprint_bytes = heap->instance.heap.space.footprint_bytes;
        FUZZ_CHECK(!plan.capacity_bytes || footprint_bytes <= plan.capacity_bytes, "over-limit", "%zu bytes",
                   footprint_bytes);
    }
    fake_os_recover(&fake);
    model_check_all(&heap_model);
    heap_ops_check();
    FUZZ_CHECK(!plan.memory || !fake.call_count, "system-call", "%zu calls", fake.call_count);
    destroy(heap, !plan.memory && input.setup[3] % 2);
    FUZZ_CHECK(!fake.mappings.total_bytes, "mapping-left", "%zu bytes", fake.mappings.total_bytes);
    fake_os_destroy(&fake);
    free(plan.memory);
    return 0;
}
