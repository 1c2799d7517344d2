#include "fuzz/api/heap_ops.h"

#include "allocator/size_class.h"
#include "fuzz/harness/model_ops.h"
#include "fuzz/harness/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH_MAX_COUNT = 300 };

/* What the model's next calls stand for. */
enum mode { MODE_PLAIN, MODE_BATCH, MODE_ORDER, MODE_EXACT, MODE_MOVE };

struct model heap_model;
static struct state {
    bh_heap *heap;
    const struct fake_os *fake;
    size_t capacity_bytes;
    size_t refusal_count, alignment;
    bool has_old_block; /* The model does not count it as live during its realloc, but it is. */
    enum mode mode;
    size_t page_count, batch_count;
    void *batch[BATCH_MAX_COUNT];
} state;

static bh_heap *begin_request(size_t alignment) {
    state.refusal_count = state.fake->refusal_count;
    state.alignment = alignment;
    state.has_old_block = false;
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
    begin_request(0);
    state.has_old_block = block;
    if (state.mode != MODE_MOVE)
        return bh_heap_realloc(state.heap, block, size_bytes);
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
    size_t room_bytes = excess(state.capacity_bytes, 32 * KIB + 2 * state.fake->os.page_bytes) / 2;
    return state.fake->refusal_count > state.refusal_count ||
           (state.capacity_bytes && (heap_model.requested_bytes || heap_model.live.count ||
                                     state.has_old_block || state.fake->fault_count ||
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
         state.batch_count && (cell = model_empty_cell(&heap_model, cell)) != MODEL_NO_CELL;) {
        if (!model_request(&heap_model, cell,
                           (struct model_request){.call = MODEL_MALLOC, .size = size_bytes}))
            break;
        FUZZ_CHECK(heap_model.cells[cell].usable_bytes == bh_heap_good_size(state.heap, size_bytes),
                   "good-size", "%zu bytes got %zu", size_bytes, heap_model.cells[cell].usable_bytes);
    }
    state.mode = MODE_PLAIN;
    bh_heap_free_batch(state.heap, state.batch, state.batch_count);
}

static void run_free_batch(void *unused, const struct fuzz_op *op) {
    (void)unused;
    state.mode = MODE_BATCH;
    state.batch_count = 0;
    for (size_t i = 0; i < min_size(fuzz_count(op), BATCH_MAX_COUNT); i++)
        model_free(&heap_model,
                   model_live_cell(&heap_model, (op->slot + i * (1 + op->variant % 4)) % MODEL_CELLS), false);
    state.mode = MODE_PLAIN;
    FUZZ_TRACE("those %zu are freed as a batch", state.batch_count);
    bh_heap_free_batch(state.heap, state.batch, state.batch_count);
}

/* Takes two runs and frees the first. The second stays, as any other block. */
static void run_pages(void *unused, const struct fuzz_op *op) {
    (void)unused;
    state.mode = op->variant % 2 ? MODE_ORDER : MODE_EXACT;
    state.page_count = state.mode == MODE_ORDER ? bit_of(op->scale % 13) : 1 + fuzz_size(op, 2100);
    size_t size_bytes = state.page_count * PAGE_BYTES, first = model_empty_cell(&heap_model, op->slot);
    struct model_request request = {MODEL_ALIGNED_ALLOC, size_bytes,
                                    state.mode == MODE_ORDER ? size_bytes : PAGE_BYTES};
    FUZZ_TRACE("the next calls are for %zu pages, %s", state.page_count,
               op->variant % 2 ? "by order" : "exact");
    if (model_request(&heap_model, first, request)) {
        model_request(&heap_model, model_empty_cell(&heap_model, first), request);
        model_free(&heap_model, first, false);
    }
    state.mode = MODE_PLAIN;
}

static void run_move(void *unused, const struct fuzz_op *op) {
    (void)unused;
    state.mode = MODE_MOVE;
    FUZZ_TRACE("the next reallocs are moves");
    for (size_t left = min_size(fuzz_count(op), heap_model.live.count), cell = op->slot; left--; cell++) {
        const struct model_block *block =
            &heap_model.cells[cell = model_live_cell(&heap_model, cell % MODEL_CELLS)];
        if (block->size_bytes && block->size_bytes <= 2 * FIT_MAX_BYTES && !block->alignment_bytes)
            model_request(&heap_model, cell,
                          (struct model_request){.call = MODEL_REALLOC, .size = block->size_bytes});
    }
    state.mode = MODE_PLAIN;
}

/* The process's heap shows the whole pages of a block that the profiler has sampled. */
static bool check_visited(void *block, size_t usable_bytes, void *count) {
    const struct live_range *range = live_set_find(&heap_model.live, (uintptr_t)block, 1);
    FUZZ_CHECK(range && range->start == (uintptr_t)block &&
                   (range->end - range->start == max_size(usable_bytes, 1) || !state.heap),
               "walk-visits-dead-block", "%p, of %zu bytes", block, usable_bytes);
    ++*(size_t *)count;
    return true;
}

void heap_ops_check(void) {
    size_t count = 0;
    FUZZ_TRACE("walk and check");
    bh_heap_walk(state.heap, check_visited, &count);
    FUZZ_CHECK(count == heap_model.live.count, "walk-misses-block", "%zu of %zu", count,
               heap_model.live.count);
    const char *broken = bh_heap_check(state.heap);
    FUZZ_CHECK(!broken, broken, "the invariant does not hold");
}

static void run_check(void *unused, const struct fuzz_op *op) {
    (void)unused, (void)op;
    heap_ops_check();
}

static const struct fuzz_operation operations[] = {
    {"alloc-batch", 12, run_alloc_batch},
    {"free-batch", 10, run_free_batch},
    {"pages", 8, run_pages},
    {"move", 12, run_move},
    {"check", 1, run_check},
    {0},
};

bool heap_ops_step(const struct fuzz_op *op) {
    return model_step(&heap_model, op) || fuzz_dispatch(operations, MODEL_CODE_COUNT, NULL, op);
}

void heap_ops_open(bh_heap *heap, size_t capacity_bytes, const struct fake_os *fake) {
    state = (struct state){.heap = heap, .fake = fake, .capacity_bytes = capacity_bytes};
    model_init(&heap_model,
               &(struct model_allocator){.malloc = do_malloc,
                                         .free = do_free,
                                         .usable_size = do_usable_size,
                                         .calloc = do_calloc,
                                         .realloc = do_realloc,
                                         .aligned_alloc = do_aligned_alloc,
                                         .trim = do_trim,
                                         .free_sized = do_free_sized,
                                         .may_fail = may_fail,
                                         .max_size_bytes = capacity_bytes ? capacity_bytes : 20 * MIB,
                                         .max_alignment_bytes = 16 * MIB,
                                         .max_live_bytes = 64 * MIB});
}

struct heap_plan heap_ops_plan(const uint8_t bytes[static 3]) {
    bool is_in_memory = bytes[0] % 4 == 3, is_bounded = bytes[0] % 4 >= 2;
    struct heap_plan plan = {
        .options = {.single_threaded = bytes[0] & 4, .fit = (enum bh_fit)(bytes[0] / 8 % 3)},
        .capacity_bytes = is_bounded ? BH_HEAP_MIN_BYTES << bytes[1] % 8 : 0};
    if (is_in_memory) {
        plan.memory = malloc(plan.capacity_bytes + bytes[2]);
        plan.options.memory = memset(plan.memory + bytes[2], 0xa5, plan.capacity_bytes);
    }
    *(is_in_memory ? &plan.options.memory_bytes : &plan.options.limit_bytes) = plan.capacity_bytes;
    FUZZ_TRACE("heap: limit %zu, memory %zu, single-threaded %d, fit %d", plan.options.limit_bytes,
               plan.options.memory_bytes, plan.options.single_threaded, plan.options.fit);
    return plan;
}
