/* The slab tier against the set of blocks that are out. */
#include "allocator/slab.h"
#include "fuzz/harness/ground.h"
#include "fuzz/harness/report.h"
#include "fuzz/harness/target.h"

enum { BATCH_MAX_COUNT = 256, CALL_BUDGET = 8192 };

static struct ground ground;
static struct slabs slabs;
static struct live_set blocks;
static size_t calls_left;
static bool has_converted;

static unsigned bin_of(const struct fuzz_op *op) {
    return FIRST_SLAB_BIN + op->multiple % (FIRST_FIT_BIN - FIRST_SLAB_BIN);
}

/* As `free` finds it. */
static unsigned find_bin(uintptr_t address) {
    const struct arena *arena = ground_arena_of(&ground, address);
    size_t offset = arena_offset(arena, (void *)address);
    unsigned bin = bin_of_start(arena->bins, arena->starts, offset);
    return bin != BIN_NONE ? bin : slab_lodger_bin(arena, offset);
}

static void check_block(struct live_range block) {
    FUZZ_CHECK(bin_bytes(find_bin(block.start)) == block.end - block.start, "block-forgotten",
               "%p has bin %u", (void *)block.start, find_bin(block.start));
    FUZZ_CHECK(!ground_has_free_page(&ground, block), "live-page-freed", "that of %p", (void *)block.start);
}

static void check_full(unsigned bin) {
    size_t out_count = 0;
    for (size_t i = 0; i < blocks.count; i++)
        out_count += blocks.ranges[i].end - blocks.ranges[i].start == bin_bytes(bin);
    FUZZ_CHECK(has_converted || out_count == slabs.page_counts[bin] * (PAGE_BYTES / bin_bytes(bin)),
               "needless-failure", "%zu blocks are said to fill %zu slabs", out_count,
               slabs.page_counts[bin]);
}

static size_t take(unsigned bin, unsigned lane, size_t wanted_count) {
    void *taken[BATCH_MAX_COUNT];
    size_t count = slabs_take(&slabs, bin, lane, taken, wanted_count), size_bytes = bin_bytes(bin);
    FUZZ_TRACE("take %zu of %zu bytes in lane %u: %zu", wanted_count, size_bytes, lane, count);
    FUZZ_CHECK(count <= wanted_count, "too-many-blocks", "it gave %zu", count);
    for (size_t i = 0; i < count; i++) {
        uintptr_t start = (uintptr_t)taken[i];
        FUZZ_CHECK(start % PAGE_BYTES % size_bytes == 0 && start % PAGE_BYTES + size_bytes <= PAGE_BYTES,
                   "not-a-slot", "%p", taken[i]);
        live_set_add(&blocks, start, size_bytes);
        check_block((struct live_range){start, start + size_bytes});
    }
    calls_left = excess(calls_left, count);
    fuzz_call_count++;
    return count;
}

static bool has_room(size_t count) {
    return calls_left && blocks.count + count <= LIVE_SET_CAPACITY;
}

static void run_take(void *unused, const struct fuzz_op *op) {
    (void)unused;
    unsigned bin = bin_of(op), lane = op->variant % LANE_COUNT;
    size_t wanted_count = min_size(fuzz_count(op), BATCH_MAX_COUNT);
    if (!has_room(wanted_count) || take(bin, lane, wanted_count))
        return;
    check_full(bin);
    struct pages pages = ground_take(&ground, 1, 1 + op->scale % 32);
    if (!pages.arena)
        return;
    slabs_supply(&slabs, lane, pages);
    FUZZ_CHECK(take(bin, lane, wanted_count), "needless-failure", "it has just been given pages");
}

static void run_convert(void *unused, const struct fuzz_op *op) {
    (void)unused;
    FUZZ_TRACE("convert a slab to %zu bytes", bin_bytes(bin_of(op)));
    if (!has_room(1) || !slabs_convert(&slabs, bin_of(op)))
        return;
    has_converted = true;
    FUZZ_CHECK(take(bin_of(op), 0, 1), "needless-failure", "it has just converted a slab");
}

static void give(void **batch, size_t count) {
    for (size_t given = 0, step; given < count; given += step) {
        struct arena *arena = ground_arena_of(&ground, (uintptr_t)batch[given]);
        step = slabs_give(&slabs, arena, batch + given, count - given);
        FUZZ_CHECK(step, "block-refused", "%p is out", batch[given]);
        FUZZ_CHECK(!slabs_give(&slabs, arena, batch + given, 1), "double-free-accepted", "%p", batch[given]);
        fuzz_call_count += 2;
    }
    for (size_t i = 0; i < count; i++)
        FUZZ_CHECK(find_bin((uintptr_t)batch[i]) == BIN_NONE, "block-not-forgotten", "%p", batch[i]);
}

/* Gives back blocks in address order, and leaves each `stride`th one. */
static void give_from(size_t rank, size_t wanted_count, size_t stride) {
    void *batch[BATCH_MAX_COUNT];
    size_t count = 0;
    for (size_t seen = 1; count < min_size(wanted_count, BATCH_MAX_COUNT) && rank < blocks.count; seen++) {
        struct live_range block = blocks.ranges[rank];
        if (seen % stride == 0) {
            rank++;
            continue;
        }
        FUZZ_TRACE("give %p", (void *)block.start);
        check_block(block);
        live_set_remove(&blocks, block.start);
        batch[count++] = (void *)block.start;
    }
    give(batch, count);
}

static void run_give(void *unused, const struct fuzz_op *op) {
    (void)unused;
    give_from(ground_rank(&blocks, op), fuzz_count(op), op->variant % 2 ? 2 + op->variant / 4U : SIZE_MAX);
}

static void run_release(void *unused, const struct fuzz_op *op) {
    (void)unused;
    FUZZ_TRACE("release %s", op->variant % 2 ? "reserves" : "empty slabs");
    if (op->variant % 2)
        slabs_release_reserves(&slabs);
    else
        slabs_release_empty(&slabs);
}

static void run_check(void *unused, const struct fuzz_op *op) {
    (void)unused, (void)op;
    fuzz_require_sound(slabs_check(&slabs));
}

static const struct fuzz_operation operations[] = {
    {"take", 96, run_take},       {"give", 88, run_give},  {"convert", 36, run_convert},
    {"release", 16, run_release}, {"check", 4, run_check}, {0},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct fuzz_input input = fuzz_open(data, size_bytes);
    ground_open(&ground, input.setup);
    slabs = (struct slabs){0};
    slabs_init(&slabs, &ground.buddy);
    calls_left = CALL_BUDGET;
    has_converted = false;
    for (struct fuzz_op op; fuzz_next(&input, &op);)
        fuzz_dispatch(operations, 0, NULL, &op);
    fuzz_begin("close");
    run_check(NULL, NULL);
    while (blocks.count)
        give_from(excess(blocks.count, 16), 16, SIZE_MAX);
    slabs_release_reserves(&slabs);
    while (slabs_release_empty(&slabs)) {
    }
    run_check(NULL, NULL);
    ground_close(&ground);
    return 0;
}
