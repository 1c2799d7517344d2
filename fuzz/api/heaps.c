/* A bh_heap of any kind on the fake os: the shadow model's calls, and batches, pages, moves and walks.
 *
 * Setup bytes: 0 the os, 1 the kind and the fit policy, 2 the size, 3 the memory's misalignment.
 */
#include "allocator/api/lifetime.h"
#include "allocator/api/recycle.h"
#include "fuzz/fake_os_ops.h"
#include "fuzz/harness/model_ops.h"
#include "fuzz/harness/report.h"
#include "fuzz/harness/target.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH_MAX_COUNT = 300 };

/* What the model's next calls stand for. */
enum mode { MODE_PLAIN, MODE_BATCH, MODE_ORDER, MODE_EXACT, MODE_MOVE };

static struct fake_os fake;
static struct model model;
static struct state {
    bh_heap *heap;
    size_t capacity_bytes; /* The limit or the memory; 0 for neither. */
    size_t refusal_count, alignment;
    enum mode mode;
    size_t page_count, batch_count;
    void *batch[BATCH_MAX_COUNT];
} state;

static bh_heap *begin_request(size_t alignment) {
    state.refusal_count = fake.refusal_count;
    state.alignment = alignment;
    return state.heap;
}

static void *do_malloc(void *context, size_t size_bytes) {
    (void)context;
    if (state.mode == MODE_BATCH)
        return state.batch[--state.batch_count];
    return bh_heap_malloc(begin_request(0), size_bytes);
}

static void *do_calloc(void *context, size_t count, size_t each_bytes) {
    (void)context;
    return bh_heap_calloc(begin_request(0), count, each_bytes);
}

static void *do_realloc(void *context, void *block, size_t size_bytes) {
    (void)context;
    if (state.mode != MODE_MOVE)
        return bh_heap_realloc(begin_request(0), block, size_bytes);
    bool was_advised = bh_heap_should_move(state.heap, block);
    void *moved = bh_heap_move(state.heap, block);
    FUZZ_CHECK(was_advised || moved == block, "needless-move", "%p moved to %p", block, moved);
    return moved;
}

static void *do_aligned_alloc(void *context, size_t alignment, size_t size_bytes) {
    (void)context;
    begin_request(alignment);
    if (state.mode == MODE_ORDER)
        return bh_pages_alloc(state.heap, floor_log2(state.page_count));
    return state.mode == MODE_EXACT ? bh_pages_alloc_exact(state.heap, state.page_count)
                                    : bh_heap_aligned_alloc(state.heap, alignment, size_bytes);
}

static void do_free(void *context, void *block) {
    (void)context;
    if (state.mode == MODE_BATCH)
        state.batch[state.batch_count++] = block;
    else if (state.mode == MODE_ORDER)
        bh_pages_free(state.heap, block, floor_log2(state.page_count));
    else if (state.mode == MODE_EXACT)
        bh_pages_free_exact(state.heap, block, state.page_count);
    else
        bh_heap_free(state.heap, block);
}

static void do_free_sized(void *context, void *block, size_t size_bytes) {
    (void)context;
    bh_heap_free_sized(state.heap, block, size_bytes);
}

static size_t do_usable_size(void *context, void *block) {
    (void)context;
    return bh_heap_usable_size(state.heap, block);
}

static void do_trim(void *context) {
    (void)context;
    bh_heap_trim(state.heap);
}

/* Live blocks can pin any part of a bounded heap, and so can pages that were not purged. An empty one must
 * serve a request for a good part of it. */
static bool may_fail(void *context, size_t size_bytes) {
    (void)context;
    size_t room_bytes = excess(state.capacity_bytes, 32 * KIB + 2 * fake.os.page_bytes) / 2;
    return fake.refusal_count > state.refusal_count ||
           (state.capacity_bytes && (model.requested_bytes || model.live.count || fake.fault_count ||
                                     size_bytes > room_bytes || state.alignment > room_bytes - size_bytes));
}

static void run_alloc_batch(void *unused, const struct fuzz_op *op) {
    (void)unused;
    size_t size_bytes = fuzz_size(op, 16 * KIB), count = min_size(fuzz_count(op), BATCH_MAX_COUNT);
    FUZZ_TRACE("a batch of %zu blocks of %zu bytes", count, size_bytes);
    state.batch_count = bh_heap_malloc_batch(begin_request(0), size_bytes, state.batch, count);
    FUZZ_CHECK(
        state.batch_count == count ||
            (errno == ENOMEM && (may_fail(NULL, size_bytes) || (state.capacity_bytes && state.batch_count))),
        "short-batch", "%zu of %zu blocks, with errno %d", state.batch_count, count, errno);
    state.mode = MODE_BATCH;
    for (size_t cell = op->slot;
         state.batch_count && (cell = model_empty_cell(&model, cell)) != MODEL_NO_CELL;) {
        if (!model_request(&model, cell, (struct model_request){.call = MODEL_MALLOC, .size = size_bytes}))
            break;
        FUZZ_CHECK(model.cells[cell].usable_bytes == bh_heap_good_size(state.heap, size_bytes), "good-size",
                   "%zu bytes got %zu", size_bytes, model.cells[cell].usable_bytes);
    }
    state.mode = MODE_PLAIN;
    bh_heap_free_batch(state.heap, state.batch, state.batch_count);
}

static void run_free_batch(void *unused, const struct fuzz_op *op) {
    (void)unused;
    state.mode = MODE_BATCH;
    state.batch_count = 0;
    for (size_t i = 0; i < min_size(fuzz_count(op), BATCH_MAX_COUNT); i++)
        model_free(&model, model_live_cell(&model, (op->slot + i * (1 + op->variant % 4)) % MODEL_CELLS),
                   false);
    state.mode = MODE_PLAIN;
    FUZZ_TRACE("those %zu are freed as a batch", state.batch_count);
    bh_heap_free_batch(state.heap, state.batch, state.batch_count);
}

/* Takes two runs and frees the first. The second stays, as any other block. */
static void run_pages(void *unused, const struct fuzz_op *op) {
    (void)unused;
    state.mode = op->variant % 2 ? MODE_ORDER : MODE_EXACT;
    state.page_count = state.mode == MODE_ORDER ? bit_of(op->scale % 13) : 1 + fuzz_size(op, 2100);
    size_t size_bytes = state.page_count * PAGE_BYTES, first = model_empty_cell(&model, op->slot);
    struct model_request request = {MODEL_ALIGNED_ALLOC, size_bytes,
                                    state.mode == MODE_ORDER ? size_bytes : PAGE_BYTES};
    FUZZ_TRACE("the next calls are for %zu pages, %s", state.page_count,
               op->variant % 2 ? "by order" : "exact");
    if (model_request(&model, first, request)) {
        model_request(&model, model_empty_cell(&model, first), request);
        model_free(&model, first, false);
    }
    state.mode = MODE_PLAIN;
}

static void run_move(void *unused, const struct fuzz_op *op) {
    (void)unused;
    state.mode = MODE_MOVE;
    FUZZ_TRACE("the next reallocs are moves");
    for (size_t left = min_size(fuzz_count(op), model.live.count), cell = op->slot; left--; cell++) {
        const struct model_block *block = &model.cells[cell = model_live_cell(&model, cell % MODEL_CELLS)];
        if (block->size_bytes && block->size_bytes <= 2 * FIT_MAX_BYTES && !block->alignment_bytes)
            model_request(&model, cell,
                          (struct model_request){.call = MODEL_REALLOC, .size = block->size_bytes});
    }
    state.mode = MODE_PLAIN;
}

static bool check_visited(void *block, size_t usable_bytes, void *count) {
    const struct live_range *range = live_set_find(&model.live, (uintptr_t)block, 1);
    FUZZ_CHECK(range && range->start == (uintptr_t)block && range->end - range->start == usable_bytes,
               "walk-visits-dead-block", "%p, of %zu bytes", block, usable_bytes);
    ++*(size_t *)count;
    return true;
}

static void run_check(void *unused, const struct fuzz_op *op) {
    (void)unused, (void)op;
    size_t count = 0;
    FUZZ_TRACE("walk and check");
    bh_heap_walk(state.heap, check_visited, &count);
    FUZZ_CHECK(count == model.live.count, "walk-misses-block", "%zu of %zu", count, model.live.count);
    const char *broken = bh_heap_check(state.heap);
    FUZZ_CHECK(!broken, broken, "the invariant does not hold");
}

static const struct fuzz_operation operations[] = {
    {"alloc-batch", 12, run_alloc_batch},
    {"free-batch", 10, run_free_batch},
    {"pages", 8, run_pages},
    {"move", 12, run_move},
    {"check", 1, run_check},
    {0},
};

/* Ends with blocks still live, and half of the time by way of the path that keeps a heap for reuse. */
static void destroy(bool is_recycled) {
    fuzz_begin("destroy");
    fake.live = NULL;
    if (!is_recycled) {
        bh_heap_destroy(state.heap);
        return;
    }
    registry_remove(state.heap);
    state.heap->sole_cache = NULL;
    if (recycle_instance(&state.heap->instance)) {
        model.live.count = 0;
        state.heap->thread_mask = 0;
        run_check(NULL, NULL);
    }
    registry_unmap(state.heap);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct fuzz_input input = fuzz_open(data, size_bytes);
    bool is_in_memory = input.setup[1] % 4 == 3, is_bounded = input.setup[1] % 4 >= 2;
    state = (struct state){.capacity_bytes = is_bounded ? BH_HEAP_MIN_BYTES << input.setup[2] % 8 : 0};
    char *memory = is_in_memory ? malloc(state.capacity_bytes + input.setup[3]) : NULL;
    struct bh_heap_options options = {.single_threaded = input.setup[1] & 4,
                                      .fit = (enum bh_fit)(input.setup[1] / 8 % 3)};
    if (memory)
        options.memory = memset(memory + input.setup[3], 0xa5, state.capacity_bytes);
    *(memory ? &options.memory_bytes : &options.limit_bytes) = state.capacity_bytes;

    fake_os_open(&fake, input.setup[0]);
    FUZZ_TRACE("heap: limit %zu, memory %zu, single-threaded %d, fit %d", options.limit_bytes,
               options.memory_bytes, options.single_threaded, options.fit);
    registry.swept_ns = fake.now_ns;
    state.heap = lifetime_create_on(&fake.os, &options);
    FUZZ_CHECK(state.heap, "create-fails", "errno is %d", errno);
    model_init(&model,
               &(struct model_allocator){.malloc = do_malloc,
                                         .free = do_free,
                                         .usable_size = do_usable_size,
                                         .calloc = do_calloc,
                                         .realloc = do_realloc,
                                         .aligned_alloc = do_aligned_alloc,
                                         .trim = do_trim,
                                         .free_sized = do_free_sized,
                                         .may_fail = may_fail,
                                         .max_size_bytes = is_bounded ? state.capacity_bytes : 20 * MIB,
                                         .max_alignment_bytes = 16 * MIB,
                                         .max_live_bytes = 64 * MIB});
    fake.live = &model.live;
    for (struct fuzz_op op; fuzz_next(&input, &op);) {
        if (!model_step(&model, &op) && !fake_os_step(&fake, &op))
            fuzz_dispatch(operations, MODEL_CODE_COUNT, NULL, &op);
        size_t footprint_bytes = state.heap->instance.heap.space.footprint_bytes;
        FUZZ_CHECK(!is_bounded || footprint_bytes <= state.capacity_bytes, "over-limit", "%zu bytes",
                   footprint_bytes);
    }
    fake_os_recover(&fake);
    model_check_all(&model);
    run_check(NULL, NULL);
    FUZZ_CHECK(!is_in_memory || !fake.call_count, "system-call", "%zu calls", fake.call_count);
    destroy(!is_in_memory && input.setup[3] % 2);
    FUZZ_CHECK(!fake.mappings.total_bytes, "mapping-left", "%zu bytes", fake.mappings.total_bytes);
    fake_os_destroy(&fake);
    free(memory);
    return 0;
}
