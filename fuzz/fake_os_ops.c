#include "fuzz/fake_os_ops.h"

#include <inttypes.h>

#include "fuzz/harness/report.h"

/* Two addresses this far apart agree in all the bits that a table of arenas is likely to use. */
#define FAR_BYTES ((size_t)1 << 41)
/* Free on either side of where mappings begin, so that hints can be followed. */
#define ROOM_BYTES ((size_t)1 << 36)

void fake_os_open(struct fake_os *fake, uint8_t setup) {
    static const size_t page_sizes[4] = {4 * KIB, 4 * KIB, 16 * KIB, 64 * KIB};
    fake_os_init_sized(fake, page_sizes[setup % 4], FAR_BYTES + 2 * ROOM_BYTES);
    fake->search_offset_bytes = ROOM_BYTES;
    fake->os.cpu_count = 4 - setup / 4 % 4;
    FUZZ_TRACE("os: pages of %zu bytes, %u processors", fake->os.page_bytes, fake->os.cpu_count);
}

static void run_fail(void *fake, const struct fuzz_op *op) {
    static const size_t fault_counts[8] = {1, 1, 1, 2, 3, 8, SIZE_MAX, 0};
    unsigned calls = op->variant & 128 ? op->variant & FAKE_ANY : 1U << op->variant % 6;
    size_t pass_count = op->slot % 2 ? op->slot / 2 % 16 : 0;
    FUZZ_TRACE("os: of the calls of kinds %#x, pass %zu and fail %zd", calls, pass_count,
               fault_counts[op->count % 8]);
    fake_os_fail(fake, calls, pass_count, fault_counts[op->count % 8]);
}

static void run_jump(void *state, const struct fuzz_op *op) {
    static const uint64_t units_ms[4] = {1, 100, 100, 60000};
    struct fake_os *fake = state;
    uint64_t jump_ms = units_ms[op->variant % 4] * (1 + op->count % 32);
    FUZZ_TRACE("os: %" PRIu64 " ms pass", jump_ms);
    fake->now_ns += jump_ms * MILLISECOND_NS;
}

static void run_pace(void *state, const struct fuzz_op *op) {
    struct fake_os *fake = state;
    fake->clock_step_ns = bit_of(op->scale % 28) / 2;
    FUZZ_TRACE("os: each look at the clock takes %" PRIu64 " ns", fake->clock_step_ns);
}

static void run_mood(void *state, const struct fuzz_op *op) {
    struct fake_os *fake = state;
    fake->memory_looks_dense = op->variant & 1;
    fake->remap_always_moves = op->variant & 2;
    fake->memory_is_scarce = op->count % 4 == 3;
    fake->search_offset_bytes = ROOM_BYTES + (op->slot % 4 == 3 ? FAR_BYTES : 0);
    FUZZ_TRACE("os: dense %d, remap moves %d, scarce %d, maps from offset %#zx", fake->memory_looks_dense,
               fake->remap_always_moves, fake->memory_is_scarce, fake->search_offset_bytes);
}

static void run_limit(void *state, const struct fuzz_op *op) {
    struct fake_os *fake = state;
    fake->mapped_limit_bytes =
        op->variant % 4 ? fake->mappings.total_bytes + fuzz_size(op, 8 * MIB) : SIZE_MAX;
    FUZZ_TRACE("os: map at most %zd bytes", fake->mapped_limit_bytes);
}

/* Code 255 is spare. */
static const struct fuzz_operation operations[] = {
    {"os-fail", 5, run_fail}, {"os-jump", 5, run_jump},   {"os-pace", 1, run_pace},
    {"os-mood", 3, run_mood}, {"os-limit", 1, run_limit}, {0},
};

bool fake_os_step(struct fake_os *fake, const struct fuzz_op *op) {
    return fuzz_dispatch(operations, FAKE_OS_FIRST_CODE, fake, op);
}

void fake_os_recover(struct fake_os *fake) {
    fake_os_fail(fake, 0, 0, 0);
    fake->mapped_limit_bytes = SIZE_MAX;
    fake->memory_is_scarce = false;
}
