#include "fuzz/harness/model.h"

#include <errno.h>
#include <string.h>

#include "fuzz/harness/contents.h"
#include "fuzz/harness/report.h"

enum {
    CALL_BUDGET = 8192,
    PAGE_BUDGET = 2048,
    MIN_ALIGNMENT_BYTES = 16,
    WASTE_BOUND_FROM_BYTES = 64 * 1024,
    UNTOUCHED_ERRNO = EDOM, /* no allocator has a reason to set this */
};

/* More than any 64-bit machine's address space. */
#define IMPOSSIBLE_BYTES ((size_t)1 << 60)

/* Like FUZZ_CHECK, for a promise that the allocator may be excused. */
#define CHECK_PROMISE(model, difference, condition, ...)                                                     \
    FUZZ_CHECK((condition) || excused(model, difference), difference_name(difference), __VA_ARGS__)

static bool excused(const struct model *model, enum difference difference) {
    return (model->allocator.differences & difference) != 0;
}

/* Cells */

static void set_bit(uint64_t *bits, size_t index, bool value) {
    bits[index / 64] &= ~((uint64_t)1 << index % 64);
    bits[index / 64] |= (uint64_t)value << index % 64;
}

static size_t next_bit(const uint64_t *bits, size_t from) {
    uint64_t mask = UINT64_MAX << from % 64;
    for (size_t step = 0; step <= MODEL_CELLS / 64; step++, mask = UINT64_MAX) {
        size_t word = (from / 64 + step) % (MODEL_CELLS / 64);
        if (bits[word] & mask) {
            return word * 64 + (size_t)__builtin_ctzll(bits[word] & mask);
        }
    }
    return MODEL_NO_CELL;
}

static bool is_live(const struct model *model, size_t cell) {
    return (model->live_cells[cell / 64] >> cell % 64 & 1) != 0;
}

size_t model_empty_cell(const struct model *model, size_t from) {
    return next_bit(model->empty_cells, from);
}

size_t model_live_cell(const struct model *model, size_t from) {
    return next_bit(model->live_cells, from);
}

void model_init(struct model *model, const struct model_allocator *allocator) {
    model->allocator = *allocator;
    model->live.count = 0;
    model->live.total_bytes = 0;
    model->requested_bytes = 0;
    model->call_count = 0;
    model->sampled_page_count = 0;
    model->call_budget = CALL_BUDGET;
    model->page_budget = PAGE_BUDGET;
    memset(model->empty_cells, 0xff, sizeof model->empty_cells);
    memset(model->live_cells, 0, sizeof model->live_cells);
    fuzz_begin("setup");
}

static struct contents contents_of(const struct model *model, const struct model_block *block) {
    return (struct contents){block->start, block->usable_bytes, block->seed, model->allocator.on_write,
                             model->allocator.context};
}

static void check_contents(const struct model *model, const struct model_block *block) {
    struct contents contents = contents_of(model, block);
    contents_check(&contents, block->start, block->usable_bytes);
}

static void make_live(struct model *model, size_t cell, const struct model_block *block) {
    /* An empty block still owns its address. */
    live_set_add(&model->live, (uintptr_t)block->start, block->usable_bytes + !block->usable_bytes);
    model->requested_bytes += block->size_bytes;
    model->cells[cell] = *block;
    set_bit(model->live_cells, cell, true);
}

/* Takes a live block out of the model, ready to be passed to the allocator. */
static struct model_block take(struct model *model, size_t cell) {
    struct model_block block = model->cells[cell];
    check_contents(model, &block);
    live_set_remove(&model->live, (uintptr_t)block.start);
    model->requested_bytes -= block.size_bytes;
    set_bit(model->live_cells, cell, false);
    return block;
}

/* What the contract says of a request */

struct expectation {
    size_t size_bytes;      /* SIZE_MAX if the product overflows */
    size_t alignment_bytes; /* 0 for a plain call */
    int error;              /* not 0 if the request must fail */
};

static bool is_power_of_two(size_t value) {
    return __builtin_popcountll(value) == 1;
}

/* 0 on overflow. */
static size_t round_up_to_power_of_two(size_t value) {
    size_t power = 1;
    while (power != 0 && power < value) {
        power *= 2;
    }
    return power;
}

static struct expectation expect(struct model_request request) {
    struct expectation expected = {.size_bytes = request.size};
    bool valid = true;
    switch (request.call) {
    case MODEL_MALLOC:
    case MODEL_REALLOC:
        break;
    case MODEL_CALLOC:
    case MODEL_REALLOCARRAY:
        if (__builtin_mul_overflow(request.factor, request.size, &expected.size_bytes)) {
            expected.size_bytes = SIZE_MAX;
        }
        break;
    case MODEL_ALIGNED_ALLOC:
        expected.alignment_bytes = request.factor;
        valid = is_power_of_two(request.factor);
        break;
    case MODEL_MEMALIGN:
        expected.alignment_bytes = round_up_to_power_of_two(request.factor);
        valid = expected.alignment_bytes != 0;
        break;
    case MODEL_POSIX_MEMALIGN:
        expected.alignment_bytes = request.factor;
        valid = is_power_of_two(request.factor) && request.factor >= sizeof(void *);
        break;
    }
    if (!valid) {
        expected.error = EINVAL;
    } else if (expected.size_bytes >= IMPOSSIBLE_BYTES) {
        expected.error = ENOMEM;
    }
    return expected;
}

/* False if the allocator lacks the call, or is excused from what it would show. */
static bool is_offered(const struct model *model, struct model_request request) {
    const struct model_allocator *allocator = &model->allocator;
    switch (request.call) {
    case MODEL_CALLOC:
        return allocator->calloc != NULL;
    case MODEL_REALLOC:
        return allocator->realloc != NULL;
    case MODEL_REALLOCARRAY:
        return allocator->reallocarray != NULL;
    case MODEL_ALIGNED_ALLOC:
        return allocator->aligned_alloc != NULL &&
               (is_power_of_two(request.factor) || !excused(model, DIFFERENCE_ALIGNED_ALLOC_EINVAL));
    case MODEL_MEMALIGN:
        return allocator->memalign != NULL &&
               (is_power_of_two(request.factor) || !excused(model, DIFFERENCE_MEMALIGN_ROUNDING));
    case MODEL_POSIX_MEMALIGN:
        return allocator->posix_memalign != NULL;
    default:
        return true;
    }
}

/* Making the call */

static void begin_call(struct model *model) {
    model->call_count++;
    fuzz_call_count++;
    errno = UNTOUCHED_ERRNO;
}

/* Gives the outcome the form that the other calls have: a block, or NULL and errno. */
static void *call_posix_memalign(struct model *model, size_t alignment, size_t size) {
    void *const untouched = model;
    void *block = untouched;
    int error = model->allocator.posix_memalign(model->allocator.context, &block, alignment, size);
    CHECK_PROMISE(model, DIFFERENCE_POSIX_MEMALIGN_ERRNO, errno == UNTOUCHED_ERRNO,
                  "posix_memalign set errno to %d", errno);
    FUZZ_CHECK((error != 0) == (block == untouched), "posix-memalign-output",
               "it returned %d and %s its output", error, error ? "changed" : "did not set");
    errno = error;
    return error == 0 ? block : NULL;
}

static void *call(struct model *model, size_t cell, struct model_request request, void *old) {
    const struct model_allocator *allocator = &model->allocator;
    size_t factor = request.factor;
    size_t size = request.size;
    const char *if_null = old == NULL ? " = NULL" : "";
    begin_call(model);
    switch (request.call) {
    case MODEL_CALLOC:
        FUZZ_TRACE("p%zu = calloc(%zu, %zu)", cell, factor, size);
        return allocator->calloc(allocator->context, factor, size);
    case MODEL_REALLOC:
        FUZZ_TRACE("p%zu = realloc(p%zu%s, %zu)", cell, cell, if_null, size);
        return allocator->realloc(allocator->context, old, size);
    case MODEL_REALLOCARRAY:
        FUZZ_TRACE("p%zu = reallocarray(p%zu%s, %zu, %zu)", cell, cell, if_null, factor, size);
        return allocator->reallocarray(allocator->context, old, factor, size);
    case MODEL_ALIGNED_ALLOC:
        FUZZ_TRACE("p%zu = aligned_alloc(%zu, %zu)", cell, factor, size);
        return allocator->aligned_alloc(allocator->context, factor, size);
    case MODEL_MEMALIGN:
        FUZZ_TRACE("p%zu = memalign(%zu, %zu)", cell, factor, size);
        return allocator->memalign(allocator->context, factor, size);
    case MODEL_POSIX_MEMALIGN:
        FUZZ_TRACE("posix_memalign(&p%zu, %zu, %zu)", cell, factor, size);
        return call_posix_memalign(model, factor, size);
    default:
        FUZZ_TRACE("p%zu = malloc(%zu)", cell, size);
        return allocator->malloc(allocator->context, size);
    }
}

/* Judging the outcome */

static const char *name_for_error(struct model_request request, const char *otherwise) {
    if (request.call == MODEL_ALIGNED_ALLOC && !is_power_of_two(request.factor)) {
        return difference_name(DIFFERENCE_ALIGNED_ALLOC_EINVAL);
    }
    if (request.call == MODEL_MEMALIGN && !is_power_of_two(request.factor)) {
        return difference_name(DIFFERENCE_MEMALIGN_ROUNDING);
    }
    return otherwise;
}

static void check_failure(const struct model *model, struct model_request request,
                          struct expectation expected, int error) {
    const struct model_allocator *allocator = &model->allocator;
    FUZZ_TRACE("    failed with errno %d", error);
    if (expected.error == 0) {
        if (allocator->may_fail == NULL || !allocator->may_fail(allocator->context, expected.size_bytes)) {
            bool empty = expected.size_bytes == 0;
            const char *check = empty ? difference_name(DIFFERENCE_ZERO_SIZE) : "needless-failure";
            FUZZ_CHECK(empty && excused(model, DIFFERENCE_ZERO_SIZE), name_for_error(request, check),
                       "a request for %zu bytes failed with errno %d", expected.size_bytes, error);
            return;
        }
        expected.error = ENOMEM;
    }
    CHECK_PROMISE(model, DIFFERENCE_ERRNO_ON_FAILURE, error == expected.error, "the error is %d, not %d",
                  error, expected.error);
}

static void check_placement(const struct model *model, const struct model_block *block) {
    uintptr_t address = (uintptr_t)block->start;
    size_t size_bytes = block->size_bytes;
    size_t usable_bytes = block->usable_bytes;
    size_t alignment = block->alignment_bytes;
    if (size_bytes < MIN_ALIGNMENT_BYTES) {
        CHECK_PROMISE(model, DIFFERENCE_TINY_ALIGNMENT, address % MIN_ALIGNMENT_BYTES == 0,
                      "%p is not 16-byte aligned", (void *)block->start);
    } else if (alignment < MIN_ALIGNMENT_BYTES) {
        alignment = MIN_ALIGNMENT_BYTES;
    }
    bool aligned = alignment == 0 || address % alignment == 0;
    CHECK_PROMISE(model, DIFFERENCE_ZERO_SIZE_ALIGNMENT, aligned || size_bytes > 0,
                  "%p is not %zu-byte aligned", (void *)block->start, alignment);
    FUZZ_CHECK(aligned || size_bytes == 0, "misaligned", "%p is not %zu-byte aligned", (void *)block->start,
               alignment);
    FUZZ_CHECK(usable_bytes >= size_bytes && usable_bytes < IMPOSSIBLE_BYTES, "usable-size",
               "a block of %zu bytes has a usable size of %zu", size_bytes, usable_bytes);
    if (size_bytes > WASTE_BOUND_FROM_BYTES && (block->call == MODEL_MALLOC || block->call == MODEL_CALLOC)) {
        CHECK_PROMISE(model, DIFFERENCE_WASTE, usable_bytes - size_bytes < usable_bytes / 8,
                      "a block of %zu bytes takes up %zu", size_bytes, usable_bytes);
    }
}

static void accept_block(struct model *model, size_t cell, struct model_block block,
                         const struct contents *old, size_t kept_bytes) {
    block.usable_bytes = model->allocator.usable_size(model->allocator.context, block.start);
    block.seed = model->call_count * 101;
    FUZZ_TRACE("    %p, %zu usable", (void *)block.start, block.usable_bytes);
    check_placement(model, &block);
    make_live(model, cell, &block);
    if (block.call == MODEL_CALLOC) {
        contents_check_zero(block.start, block.size_bytes);
    }
    if (kept_bytes > 0) {
        contents_check(old, block.start, kept_bytes);
        contents_check_cut(old, block.start, kept_bytes);
    }
    struct contents contents = contents_of(model, &block);
    model->sampled_page_count += contents_fill(&contents);
}

static bool is_wanted(const struct model *model, size_t cell, struct model_request request,
                      struct expectation expected) {
    if (cell == MODEL_NO_CELL || !is_offered(model, request)) {
        return false;
    }
    if (is_live(model, cell) && expected.size_bytes == 0) {
        return !excused(model, DIFFERENCE_REALLOC_ZERO);
    }
    return expected.error != 0 ||
           model->requested_bytes + expected.size_bytes <= model->allocator.max_live_bytes;
}

bool model_request(struct model *model, size_t cell, struct model_request request) {
    struct expectation expected = expect(request);
    if (!is_wanted(model, cell, request, expected)) {
        return false;
    }
    struct model_block old = is_live(model, cell) ? take(model, cell) : (struct model_block){0};
    struct contents old_contents = contents_of(model, &old);
    size_t kept_bytes = old.usable_bytes;
    if (expected.size_bytes < kept_bytes) {
        kept_bytes = expected.size_bytes;
        contents_fill_cut(&old_contents, kept_bytes);
    }
    set_bit(model->empty_cells, cell, false);

    void *start = call(model, cell, request, old.start);
    int error = errno;

    if (old.start != NULL && expected.size_bytes == 0) {
        CHECK_PROMISE(model, DIFFERENCE_REALLOC_ZERO, start == NULL, "it gave %p, not NULL", start);
        CHECK_PROMISE(model, DIFFERENCE_ERRNO_KEPT, error == UNTOUCHED_ERRNO, "errno became %d", error);
    } else if (start != NULL) {
        FUZZ_CHECK(expected.error == 0, name_for_error(request, "impossible-success"),
                   "it gave %p, not error %d", start, expected.error);
        struct model_block block = {.start = start,
                                    .size_bytes = expected.size_bytes,
                                    .alignment_bytes = expected.alignment_bytes,
                                    .call = request.call};
        accept_block(model, cell, block, &old_contents, kept_bytes);
    } else {
        check_failure(model, request, expected, error);
        if (old.start != NULL) {
            make_live(model, cell, &old);
            check_contents(model, &old);
        }
    }
    set_bit(model->empty_cells, cell, !is_live(model, cell));
    return start != NULL;
}

void model_free(struct model *model, size_t cell, bool sized) {
    const struct model_allocator *allocator = &model->allocator;
    struct model_block block = {0};
    const char *if_null = " = NULL";
    if (cell != MODEL_NO_CELL) {
        block = take(model, cell);
        set_bit(model->empty_cells, cell, true);
        if_null = "";
    }
    begin_call(model);
    if (sized && block.alignment_bytes == 0 && allocator->free_sized != NULL) {
        FUZZ_TRACE("free_sized(p%zu%s, %zu)", cell, if_null, block.size_bytes);
        allocator->free_sized(allocator->context, block.start, block.size_bytes);
    } else if (sized && block.call == MODEL_ALIGNED_ALLOC && allocator->free_aligned_sized != NULL) {
        FUZZ_TRACE("free_aligned_sized(p%zu, %zu, %zu)", cell, block.alignment_bytes, block.size_bytes);
        allocator->free_aligned_sized(allocator->context, block.start, block.alignment_bytes,
                                      block.size_bytes);
    } else {
        FUZZ_TRACE("free(p%zu%s)", cell, if_null);
        allocator->free(allocator->context, block.start);
    }
    CHECK_PROMISE(model, DIFFERENCE_ERRNO_KEPT, errno == UNTOUCHED_ERRNO, "errno became %d", errno);
}

void model_check_all(struct model *model) {
    FUZZ_TRACE("check all %zu blocks", model->live.count);
    for (size_t cell = 0; cell < MODEL_CELLS; cell++) {
        size_t next = model_live_cell(model, cell);
        if (next == MODEL_NO_CELL || next < cell) {
            break;
        }
        cell = next;
        const struct model_block *block = &model->cells[cell];
        check_contents(model, block);
        /* In a call, so that no other thread frees it meanwhile. */
        set_bit(model->live_cells, cell, false);
        begin_call(model);
        size_t usable_bytes = model->allocator.usable_size(model->allocator.context, block->start);
        set_bit(model->live_cells, cell, true);
        FUZZ_CHECK(usable_bytes == block->usable_bytes, "usable-size", "that of p%zu went from %zu to %zu",
                   cell, block->usable_bytes, usable_bytes);
    }
}

void model_free_all(struct model *model) {
    fuzz_begin("free-all");
    for (size_t cell = model_live_cell(model, 0); cell != MODEL_NO_CELL;
         cell = model_live_cell(model, cell)) {
        model_free(model, cell, false);
    }
}
