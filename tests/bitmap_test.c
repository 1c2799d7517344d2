#include "allocator/bitmap.h"

#include "tests/layer_test.h"

enum { BIT_COUNT = 256 };

/* Near word boundaries, where the masks change. */
static size_t random_position(unsigned *seed) {
    if (random_below(seed, 2))
        return random_below(seed, BIT_COUNT + 1);
    return min_size(excess(64 * random_below(seed, 5) + random_below(seed, 3), 1), BIT_COUNT);
}

TEST(word_operations_agree_with_bit_by_bit_ones) {
    uint64_t bits[BIT_COUNT / 64] = {0};
    bool model[BIT_COUNT] = {false};
    unsigned seed = 1;
    for (int step = 0; step < 20000; step++) {
        size_t one = random_position(&seed), other = random_position(&seed);
        size_t first = min_size(one, other), end = max_size(one, other);
        bool value = random_below(&seed, 2);
        size_t count = 0, run_end = first, run_start = end;
        for (size_t i = first; i < end; i++)
            count += model[i];
        while (run_end < end && model[run_end] == value)
            run_end++;
        while (run_start > first && model[run_start - 1] == value)
            run_start--;
        ASSERT(bitmap_count(bits, first, end) == count);
        ASSERT(bitmap_run_end(bits, first, end, value) == run_end);
        ASSERT(bitmap_run_start(bits, end, first, value) == run_start);

        bitmap_fill(bits, first, end, value);
        memset(model + first, value, end - first);
        bool same = true;
        for (size_t i = 0; i < BIT_COUNT; i++)
            same &= bitmap_test(bits, i) == model[i];
        ASSERT(same);
    }
}
