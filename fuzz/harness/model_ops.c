#include "fuzz/harness/model_ops.h"

#include "fuzz/harness/report.h"

/* A slot names a place, not a block: an operation takes the nearest cell that suits it. So it
 * always acts, and dropping one operation seldom changes what the others act on. */
static size_t place(const struct fuzz_op *op) {
    return (size_t)op->slot * (MODEL_CELLS / 256);
}

static size_t size_of(const struct model *model, const struct fuzz_op *op) {
    return fuzz_size(op, model->allocator.max_size_bytes);
}

static size_t alignment_of(const struct model *model, const struct fuzz_op *op) {
    unsigned choices = (unsigned)__builtin_ctzll(model->allocator.max_alignment_bytes) + 1;
    return (size_t)1 << (op->variant % choices);
}

static bool allocate(struct model *model, const struct fuzz_op *op, struct model_request request) {
    return model_request(model, model_empty_cell(model, place(op)), request);
}

/* With no block live, this is a realloc of NULL. */
static void resize(struct model *model, const struct fuzz_op *op, struct model_request request) {
    size_t cell = model_live_cell(model, place(op));
    model_request(model, cell != MODEL_NO_CELL ? cell : model_empty_cell(model, place(op)), request);
}

static struct model_request array_of(enum model_call call, const struct model *model,
                                     const struct fuzz_op *op) {
    size_t count = op->variant % 4 == 0 ? op->variant / 4 : 1;
    return (struct model_request){call, size_of(model, op) / (count + !count), count};
}

static enum model_call aligned_call(const struct model *model, const struct fuzz_op *op) {
    if (op->count % 4 == 1 && model->allocator.memalign != NULL) {
        return MODEL_MEMALIGN;
    }
    if (op->count % 4 == 2 && model->allocator.posix_memalign != NULL) {
        return MODEL_POSIX_MEMALIGN;
    }
    return MODEL_ALIGNED_ALLOC;
}

static void run_malloc(void *model, const struct fuzz_op *op) {
    allocate(model, op, (struct model_request){MODEL_MALLOC, size_of(model, op), 0});
}

static void run_calloc(void *model, const struct fuzz_op *op) {
    allocate(model, op, array_of(MODEL_CALLOC, model, op));
}

static void run_aligned(void *model, const struct fuzz_op *op) {
    struct model_request request = {aligned_call(model, op), size_of(model, op), alignment_of(model, op)};
    allocate(model, op, request);
}

static void run_realloc(void *model, const struct fuzz_op *op) {
    resize(model, op, (struct model_request){MODEL_REALLOC, size_of(model, op), 0});
}

static void run_reallocarray(void *model, const struct fuzz_op *op) {
    resize(model, op, array_of(MODEL_REALLOCARRAY, model, op));
}

/* A size near the present one, which is where resizing in place happens. */
static void run_realloc_near(void *state, const struct fuzz_op *op) {
    struct model *model = state;
    size_t cell = model_live_cell(model, place(op));
    if (cell == MODEL_NO_CELL) {
        return;
    }
    const struct model_block *block = &model->cells[cell];
    size_t from = op->variant & 2 ? block->usable_bytes : block->size_bytes;
    size_t step = fuzz_size(op, from);
    size_t size = op->variant & 1 ? from - step : from + step;
    if (size <= model->allocator.max_size_bytes) {
        model_request(model, cell, (struct model_request){MODEL_REALLOC, size, 0});
    }
}

static void run_free(void *model, const struct fuzz_op *op) {
    model_free(model, model_live_cell(model, place(op)), op->variant % 4 == 3);
}

static void run_malloc_many(void *model, const struct fuzz_op *op) {
    struct model_request request = {op->variant % 8 == 7 ? MODEL_CALLOC : MODEL_MALLOC, size_of(model, op),
                                    1};
    for (size_t left = fuzz_count(op); left > 0 && model_is_within_budget(model); left--) {
        if (!allocate(model, op, request)) {
            break;
        }
    }
}

/* Sizes in even steps, which meets the classes between the likely boundaries. */
static void run_sweep(void *model, const struct fuzz_op *op) {
    size_t step = (size_t)8 << (op->count / 32), size = size_of(model, op);
    size_t alignment = (size_t)16 << (op->variant % 8);
    for (size_t left = op->count % 32 + 1U; left > 0 && model_is_within_budget(model); left--, size += step) {
        allocate(model, op, (struct model_request){MODEL_ALIGNED_ALLOC, size, alignment});
    }
}

/* A stride above 1 leaves survivors between the holes. */
static void run_free_many(void *model, const struct fuzz_op *op) {
    static const size_t strides[8] = {1, 1, 1, 1, 2, 2, 3, 7};
    size_t cell = place(op);
    for (size_t left = fuzz_count(op); left > 0 && model_is_within_budget(model); left--) {
        cell = model_live_cell(model, cell);
        if (cell == MODEL_NO_CELL) {
            break;
        }
        model_free(model, cell, false);
        cell += strides[op->variant % 8];
    }
}

static void run_impossible(void *model, const struct fuzz_op *op) {
    size_t size = fuzz_impossible_size(op);
    /* With `count`, this size wraps around to a small product. */
    size_t count = (size_t)2 << (op->slot % 40);
    size_t wrapping = SIZE_MAX / count + 1 + op->multiple;
    const struct model_request requests[8] = {
        {MODEL_MALLOC, size, 0},
        {MODEL_CALLOC, size, 1},
        {MODEL_CALLOC, wrapping, count},
        {MODEL_REALLOC, size, 0},
        {MODEL_REALLOCARRAY, wrapping, count},
        {MODEL_ALIGNED_ALLOC, size, alignment_of(model, op)},
        {MODEL_MEMALIGN, size, alignment_of(model, op)},
        {MODEL_POSIX_MEMALIGN, size, alignment_of(model, op)},
    };
    struct model_request request = requests[op->count / 4 % 8];
    if (request.call == MODEL_REALLOC || request.call == MODEL_REALLOCARRAY) {
        resize(model, op, request);
    } else {
        allocate(model, op, request);
    }
}

static void run_odd_alignment(void *model, const struct fuzz_op *op) {
    size_t power = alignment_of(model, op);
    const size_t alignments[4] = {0, power - 1, power / 4 * 3, SIZE_MAX - op->variant};
    struct model_request request = {aligned_call(model, op), size_of(model, op),
                                    alignments[op->count / 4 % 4]};
    allocate(model, op, request);
}

static void run_trim(void *state, const struct fuzz_op *op) {
    (void)op;
    struct model *model = state;
    if (model->allocator.trim != NULL) {
        FUZZ_TRACE("trim()");
        fuzz_call_count++;
        model->allocator.trim(model->allocator.context);
    }
}

static void run_check_all(void *model, const struct fuzz_op *op) {
    (void)op;
    if (model_is_within_budget(model)) {
        model_check_all(model);
    }
}

/* Codes 188 to 191 are spare. */
static const struct fuzz_operation operations[] = {
    {"malloc", 40, run_malloc},
    {"free", 44, run_free},
    {"calloc", 16, run_calloc},
    {"aligned", 16, run_aligned},
    {"realloc", 14, run_realloc},
    {"realloc-near", 14, run_realloc_near},
    {"reallocarray", 2, run_reallocarray},
    {"malloc-many", 12, run_malloc_many},
    {"free-many", 14, run_free_many},
    {"impossible-size", 4, run_impossible},
    {"odd-alignment", 2, run_odd_alignment},
    {"trim", 4, run_trim},
    {"check-all", 2, run_check_all},
    {"sweep", 4, run_sweep},
    {0},
};

bool model_step(struct model *model, const struct fuzz_op *op) {
    return fuzz_dispatch(operations, 0, model, op);
}
