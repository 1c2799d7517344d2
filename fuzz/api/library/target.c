/* Two heaps of any kind, one for the model and one for pools and regions, with real threads and the profiler.
 *
 * Setup bytes: 0 which heap is the process's and who uses the pools, 1 to 3 and 4 to 6 the two heaps.
 * In an operation, the top bit of `shape` picks the pools, and the next two a thread that lives just for it.
 */
#include "fuzz/harness/target.h"
#include "allocator/api/debugger.h"
#include "fuzz/api/library/library.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

bh_heap *model_heap;

static bh_heap *create(const struct heap_plan *plan) {
    bh_heap *heap = bh_heap_create(&plan->options);
    FUZZ_CHECK(heap, "create-fails", "errno is %d", errno);
    return heap;
}

static bool is_for_pools(const struct fuzz_op *op) {
    return op->shape & 128 && op->code < PROCESS_FIRST_CODE;
}

static void *carry_out(void *argument) {
    const struct fuzz_op *op = argument;
    if (op->code >= PROCESS_FIRST_CODE)
        fuzz_dispatch(process_operations, PROCESS_FIRST_CODE, NULL, op);
    else if (!is_for_pools(op))
        heap_ops_step(op);
    else if (!fuzz_dispatch(pool_operations, 0, NULL, op))
        fuzz_dispatch(region_operations, POOL_CODE_COUNT, NULL, op);
    return NULL;
}

static void carry_out_in_thread(struct fuzz_op *op) {
    pthread_t thread;
    FUZZ_TRACE("in a new thread:");
    FUZZ_CHECK(pthread_create(&thread, NULL, carry_out, op) == 0, "harness-failure", "no thread");
    pthread_join(thread, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct fuzz_input input = fuzz_open(data, size_bytes);
    struct heap_plan plan = heap_ops_plan(input.setup + 1), pools_plan = heap_ops_plan(input.setup + 4);
    /* Under a debugger the process's heap is the debugger's, which makes other promises. */
    shadow.is_debugged = debugger_is_present();
    unsigned process_user = shadow.is_debugged ? 3 : input.setup[0] % 4;
    fuzz_begin("setup");
    model_heap = process_user < 2 ? NULL : create(&plan);
    shadow.heap = process_user == 2 ? NULL : create(&pools_plan);
    shadow.is_limited = shadow.heap && pools_plan.capacity_bytes;
    shadow.last_serial = 0;
    shadow.fake.os.page_bytes = (size_t)getpagesize();
    heap_ops_open(model_heap, model_heap ? plan.capacity_bytes : 0, &shadow.fake);

    /* A pool's counts are exact only while no other thread has a cache, so it has one kind of user. */
    for (struct fuzz_op op; fuzz_next(&input, &op);)
        if (is_for_pools(&op) ? input.setup[0] & 4 : op.shape / 32 % 4 == 3)
            carry_out_in_thread(&op);
        else
            carry_out(&op);

    fuzz_begin("the end");
    model_check_all(&heap_model);
    heap_ops_check();
    if (!model_heap)
        model_free_all(&heap_model);
    destroy_pools();
    destroy_regions();
    FUZZ_CHECK(heap_is_empty(shadow.heap) && heap_is_empty(NULL), "leak", "a heap has a live block");
    bh_heap_destroy(model_heap);
    bh_heap_destroy(shadow.heap);
    free(plan.memory);
    free(pools_plan.memory);
    bh_configure("profile=off, background=on, huge_pages=on");
    return 0;
}
