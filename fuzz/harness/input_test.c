#include "fuzz/harness/input.h"

#include <stdlib.h>
#include <string.h>

#include "fuzz/harness/mutator.h"
#include "tests/support/test.h"

static struct fuzz_op random_op(unsigned *seed) {
    uint8_t bytes[FUZZ_RECORD_BYTES];
    for (size_t i = 0; i < sizeof bytes; i++) {
        *seed = *seed * 1664525 + 1013904223;
        bytes[i] = (uint8_t)(*seed >> 24);
    }
    struct fuzz_op op;
    memcpy(&op, bytes, sizeof op);
    return op;
}

TEST(setup_comes_first_and_a_short_record_is_ignored) {
    const uint8_t data[19] = {9, 0, 0, 0, 0, 0, 0, 8, 1, 2, 3, 4, 5, 6, 7, 8, 1, 1, 1};
    struct fuzz_input input = fuzz_open(data, sizeof data);
    struct fuzz_op op;
    CU_ASSERT(input.setup[0] == 9 && input.setup[7] == 8);
    CU_ASSERT_FATAL(fuzz_next(&input, &op));
    CU_ASSERT(op.code == 1 && op.slot == 2 && op.count == 3 && op.variant == 4);
    CU_ASSERT(op.shape == 5 && op.scale == 6 && op.multiple == 7 && op.nudge == 8);
    CU_ASSERT_FALSE(fuzz_next(&input, &op));

    input = fuzz_open(data, 1);
    CU_ASSERT(input.setup[0] == 9 && input.setup[7] == 0);
    CU_ASSERT_FALSE(fuzz_next(&input, &op));
    input = fuzz_open(NULL, 0);
    CU_ASSERT_FALSE(fuzz_next(&input, &op));
}

/* If this fails, stored corpora and findings have changed their meaning. */
TEST(format_1_decodes_as_it_always_has) {
    unsigned seed = 1;
    uint64_t digest = 0;
    for (int i = 0; i < 10000; i++) {
        struct fuzz_op op = random_op(&seed);
        digest = digest * 31 + fuzz_size(&op, 1 << 20);
        digest = digest * 31 + fuzz_size(&op, 1000);
        digest = digest * 31 + fuzz_impossible_size(&op);
        digest = digest * 31 + fuzz_count(&op);
    }
    CU_ASSERT_EQUAL(digest, 0x808b801e39086bc8U);
}

TEST(sizes_stay_in_range_and_reach_both_sides_of_each_power_of_two) {
    enum { MAX = 1 << 24 };
    unsigned seed = 1;
    size_t below = 0;
    size_t on = 0;
    size_t above = 0;
    bool in_range = true;
    for (int i = 0; i < 20000; i++) {
        struct fuzz_op op = random_op(&seed);
        size_t size = fuzz_size(&op, MAX);
        in_range &= size <= MAX && fuzz_size(&op, 0) == 0 && fuzz_impossible_size(&op) >> 61 != 0;
        below |= __builtin_popcountll(size + 1) == 1 ? size + 1 : 0;
        on |= __builtin_popcountll(size) == 1 ? size : 0;
        above |= __builtin_popcountll(size - 1) == 1 ? size - 1 : 0;
    }
    CU_ASSERT(in_range);
    CU_ASSERT_EQUAL(below & on & above, MAX - 1);
}

static void add_one(void *total, const struct fuzz_op *op) {
    (void)op;
    *(int *)total += 1;
}

static void add_hundred(void *total, const struct fuzz_op *op) {
    (void)op;
    *(int *)total += 100;
}

TEST(rows_own_consecutive_codes_and_the_rest_are_spare) {
    const struct fuzz_operation table[] = {{"one", 3, add_one}, {"hundred", 2, add_hundred}, {0}};
    int total = 0;
    for (unsigned code = 0; code < 256; code++) {
        struct fuzz_op op = {.code = (uint8_t)code};
        CU_ASSERT_EQUAL(fuzz_dispatch(table, 10, &total, &op), code >= 10 && code < 15);
    }
    CU_ASSERT_EQUAL(total, 203);
}

TEST(mutation_keeps_whole_records_within_the_limit) {
    enum { MAX_BYTES = 203 };
    uint8_t data[MAX_BYTES + 1] = {[MAX_BYTES] = 0xee};
    uint8_t crossed[MAX_BYTES + 1] = {[MAX_BYTES] = 0xee};
    size_t size = 3;
    size_t longest = 0;
    bool sound = true;
    for (unsigned seed = 0; seed < 20000; seed++) {
        size = LLVMFuzzerCustomMutator(data, size, MAX_BYTES, seed);
        size_t crossed_size = LLVMFuzzerCustomCrossOver(data, size, data, size, crossed, MAX_BYTES, seed);
        sound &= size % 8 == 0 && size <= MAX_BYTES && crossed_size % 8 == 0 && crossed_size <= MAX_BYTES;
        longest = size > longest ? size : longest;
    }
    CU_ASSERT(sound && data[MAX_BYTES] == 0xee && crossed[MAX_BYTES] == 0xee);
    CU_ASSERT_EQUAL(longest, 200);
}
