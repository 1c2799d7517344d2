/* The heap target, until a record commits one mistake. The allocator must stop with the right diagnosis. */
#include <stdio.h>
#include <string.h>

#include "fuzz/harness/report.h"
#include "fuzz/harness/subject_ops.h"
#include "fuzz/harness/target.h"

enum call { FREE, REALLOC, FREE_SIZED, USABLE_SIZE, FREE_ALIGNED_SIZED, MALLOC, TRIM };

static const char *const call_names[] = {
    "free", "realloc", "free_sized", "malloc_usable_size", "free_aligned_sized", "malloc", "malloc_trim"};

struct mistake_plan {
    enum call call;
    char *address;
    size_t size_bytes, alignment;
    const char *name;       /* The diagnosis; NULL if there is to be no mistake after all. */
    const char *other_name; /* One that would do as well, or NULL. */
    unsigned thread;
};

static struct mistake_plan plan;
static struct model *const model = &subject.model;

static void make_call(void *unused) {
    const struct model_allocator *allocator = &model->allocator;
    FUZZ_TRACE("%s(%p, size %zu, alignment %zu), expecting %s", call_names[plan.call], (void *)plan.address,
               plan.size_bytes, plan.alignment, plan.name);
    switch (plan.call) {
    case FREE:
        return allocator->free(unused, plan.address);
    case REALLOC:
        return (void)allocator->realloc(unused, plan.address, max_size(plan.size_bytes, 1));
    case FREE_SIZED:
        return allocator->free_sized(unused, plan.address, plan.size_bytes);
    case USABLE_SIZE:
        return (void)allocator->usable_size(unused, plan.address);
    case FREE_ALIGNED_SIZED:
        return allocator->free_aligned_sized(unused, plan.address, plan.alignment, plan.size_bytes);
    case MALLOC:
        return (void)allocator->malloc(unused, plan.size_bytes);
    case TRIM:
        return allocator->trim(unused);
    }
}

static bool says(const char *line, const char *name) {
    char expected[128];
    int length = snprintf(expected, sizeof expected, "buddyheap: %s in %s(%p)", name ? name : "",
                          call_names[plan.call], (void *)plan.address);
    return strncmp(line, expected, (size_t)length) == 0;
}

static void *commit(void *unused) {
    fuzz_begin(plan.name);
    const char *line = fake_os_catch(&subject.fake, make_call, unused);
    FUZZ_CHECK(line, "mistake-missed", "%s went on", call_names[plan.call]);
    FUZZ_CHECK(says(line, plan.name) || says(line, plan.other_name), "wrong-diagnosis", "%s", line);
    return NULL;
}

/* Small blocks are the many, so the high bit of `nudge` asks for the largest of the next few. */
static size_t victim_of(const struct fuzz_op *op) {
    size_t victim = model_live_cell(model, (size_t)op->slot * (MODEL_CELLS / 256));
    for (size_t cell = victim, left = op->nudge & 128 && victim != MODEL_NO_CELL ? 64 : 0; left > 0; left--) {
        cell = model_live_cell(model, cell + 1);
        if (model->cells[cell].usable_bytes > model->cells[victim].usable_bytes)
            victim = cell;
    }
    return victim;
}

static void aim_at(const struct model_block *block, const struct fuzz_op *op) {
    plan.call = (enum call)(op->variant % 4);
    plan.address = (char *)block->start;
    plan.size_bytes = block->size_bytes;
}

static const char *name_for_freed(void) {
    return plan.call == REALLOC || plan.call == USABLE_SIZE ? "use after free" : "double free";
}

/* Nothing is allocated between the two frees, so the address is not reused. */
static void plan_double_free(void *block, const struct fuzz_op *op) {
    aim_at(block, op);
    plan.name = name_for_freed();
    plan.thread = op->scale % subject.thread_count;
    size_t mapping_count = subject.fake.mappings.count;
    model_free(model, victim_of(op), false);
    for (size_t left = op->variant & 4 ? fuzz_count(op) : 0; left > 0; left--)
        model_free(model, victim_of(op), false);
    if (op->variant & 8)
        model->allocator.trim(NULL);
    /* Only the last few unmappings are remembered. */
    if (subject.fake.mappings.count + UNMAPPED_HISTORY_COUNT / 2 < mapping_count)
        plan.other_name = "foreign pointer";
}

static void plan_interior_pointer(void *victim, const struct fuzz_op *op) {
    const struct model_block *block = victim;
    aim_at(block, op);
    plan.address += max_size(1, fuzz_size(op, block->usable_bytes - 1));
    plan.name = "interior pointer";
}

static void plan_foreign_pointer(void *victim, const struct fuzz_op *op) {
    static _Alignas(16) char global[16];
    const struct model_block *block = victim;
    struct fake_os *fake = &subject.fake;
    uintptr_t address = (uintptr_t)block->start;
    const uintptr_t choices[6] = {
        (uintptr_t)global,
        round_down((uintptr_t)__builtin_frame_address(0), 16),
        16 + fuzz_size(op, 64 * MIB),
        (uintptr_t)fake->base + fake->address_space_bytes - MIB, /* Not mapped. */
        address + ((size_t)1 << (42 + op->count / 8 % 22)),      /* Like a block in all the lower bits. */
        (uintptr_t)subject.instance.heap.zones[0],               /* The heap's own table. */
    };
    aim_at(block, op);
    plan.address = (char *)choices[op->count % 8 % 6];
    plan.name = "foreign pointer";
}

static bool is_first_in_cache(const void *block) {
    const struct cache *cache = subject_thread()->cache;
    for (unsigned bin = 0; cache && bin < BIN_COUNT; bin++)
        if (free_list_top(PEEK(cache->lists[bin])) == block)
            return true;
    return false;
}

static void plan_write_after_free(void *victim, const struct fuzz_op *op) {
    struct model_block block = *(struct model_block *)victim;
    if (block.usable_bytes > FIT_MAX_BYTES || block.alignment_bytes)
        return;
    model_free(model, victim_of(op), false);
    /* It is caught as it leaves the cache, which a thread may lack or have just emptied. */
    if (!is_first_in_cache(block.start))
        return;
    for (size_t at = op->count % 16; at < min_size(16, op->count % 16 + 1 + op->count / 16); at++)
        block.start[at] ^= (uint8_t)(op->multiple | !op->multiple);
    aim_at(&block, op);
    plan.size_bytes = block.usable_bytes;
    plan.call = op->variant % 2 && block.call != MODEL_REALLOC ? MALLOC : TRIM;
    plan.name = "write after free";
}

static void plan_wrong_size(void *victim, const struct fuzz_op *op) {
    const struct model_block *block = victim;
    aim_at(block, op);
    plan.call = block->alignment_bytes ? FREE_ALIGNED_SIZED : FREE_SIZED;
    plan.alignment = block->alignment_bytes;
    plan.name = "wrong size";
    /* Less than half is too little, for a plain block that realloc has not had to leave as it was. */
    bool may_be_less =
        !plan.alignment && block->usable_bytes >= 32 && !subject.instance.has_oversized_blocks &&
        (block->usable_bytes <= FIT_MAX_BYTES || block->usable_bytes > 4 * subject.fake.os.page_bytes);
    if (op->variant % 2 && may_be_less)
        plan.size_bytes = fuzz_size(op, block->usable_bytes / 2);
    else if (op->variant % 2 && plan.alignment)
        plan.alignment = op->variant & 2 ? (size_t)2 << lowest_bit((uintptr_t)block->start) : 3;
    else
        plan.size_bytes = block->usable_bytes + 1 + fuzz_size(op, 4 * MIB);
}

/* Codes 238 and 239 are spare. */
static const struct fuzz_operation operations[] = {
    {"double-free", 3, plan_double_free},         {"interior-pointer", 2, plan_interior_pointer},
    {"foreign-pointer", 1, plan_foreign_pointer}, {"write-after-free", 2, plan_write_after_free},
    {"wrong-size", 2, plan_wrong_size},           {0},
};

static void *prepare(void *thread) {
    const struct fuzz_op *op = &((struct subject_thread *)thread)->op;
    plan = (struct mistake_plan){.thread = threads_current()};
    if (victim_of(op) != MODEL_NO_CELL)
        fuzz_dispatch(operations, SUBJECT_CODE_END, &model->cells[victim_of(op)], op);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct fuzz_input input = fuzz_open(data, size_bytes);
    if (!subject_open(input.setup, false))
        return 0;
    plan.name = NULL;
    for (struct fuzz_op op; !plan.name && fuzz_next(&input, &op);)
        if (subject_is_own_code(op.code))
            subject_run_alone(subject_thread_for(&op), &op, prepare);
        else
            subject_step(&op, ALL_STEPS);
    if (plan.name)
        subject_run_alone(plan.thread, &(struct fuzz_op){0}, commit);
    /* The heap may be left locked, and the heap target makes the closing checks. */
    fake_os_destroy(&subject.fake);
    return 0;
}
