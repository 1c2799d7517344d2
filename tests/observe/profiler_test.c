#include "allocator/observe/profiler.h"
#include "fuzz/fake_os.h"
#include "tests/support/test.h"

#include <stdlib.h>

enum { INTERVAL_BYTES = 4096 };

static struct fake_os fake;
static struct profiler profiler;

static bool open_profiler(size_t failing_call) UNCHECKED_LOCKING {
    fake_os_init(&fake, 64 * KIB);
    fake_os_fail(&fake, FAKE_MAP, failing_call, 1);
    profiler = (struct profiler){.lock.os = &fake.os};
    return profiler_init(&profiler);
}

static void close_profiler(void) UNCHECKED_LOCKING {
    CU_ASSERT_PTR_NULL(profiler_check(&profiler));
    profiler_destroy(&profiler);
    CU_ASSERT_EQUAL(fake.mappings.total_bytes, 0);
    fake_os_destroy(&fake);
}

static const void *block_of(size_t number) {
    return (const void *)((number + 1) * 4096);
}

static bool add(size_t number, size_t weight_bytes, uintptr_t site, uintptr_t caller) UNCHECKED_LOCKING {
    return profiler_add(&profiler, block_of(number), 1, 16, weight_bytes,
                        &(struct call_stack){2, {(void *)site, (void *)caller}});
}

static struct sample *find(size_t number) UNCHECKED_LOCKING {
    return profiler_find(&profiler, block_of(number));
}

static void drop(size_t number) UNCHECKED_LOCKING {
    profiler_remove(&profiler, find(number));
}

static bool is_near(size_t estimate, size_t truth) {
    return estimate > truth - truth / 20 && estimate < truth + truth / 20;
}

/* The second loop adds up to exactly one interval, which even gaps would always hit in the same place. */
TEST(every_size_in_a_loop_is_estimated_without_bias) {
    static const size_t loops[][4] = {{24, 700, 5000, 100000}, {96, 1000, 1000, 2000}};
    enum { TURN_COUNT = 1000000 };
    for (size_t loop = 0; loop < ARRAY_COUNT(loops); loop++) {
        ptrdiff_t countdown_bytes = 0;
        size_t estimates[4] = {0};
        for (size_t call = 0; call < 4 * TURN_COUNT; call++)
            estimates[call % 4] +=
                profiler_count_down(&countdown_bytes, loops[loop][call % 4], INTERVAL_BYTES, call);
        for (size_t i = 0; i < 4; i++)
            CU_ASSERT(is_near(estimates[i], loops[loop][i] * TURN_COUNT));
    }
}

TEST(threads_that_allocate_once_are_estimated_without_bias) {
    size_t estimate_bytes = 0, thread_count = 200000;
    for (size_t thread = 0; thread < thread_count; thread++)
        estimate_bytes += profiler_count_down(&(ptrdiff_t){0}, 300, INTERVAL_BYTES, thread);
    CU_ASSERT(is_near(estimate_bytes, 300 * thread_count));
}

TEST(samples_are_found_until_they_are_removed) {
    static bool is_live[5000];
    unsigned seed = 1;
    CU_ASSERT_FATAL(open_profiler(SIZE_MAX));
    for (size_t step = 0; step < 50000; step++) {
        size_t number = (size_t)rand_r(&seed) % ARRAY_COUNT(is_live);
        CU_ASSERT_EQUAL_FATAL(find(number) != NULL, is_live[number]);
        if (is_live[number])
            drop(number);
        else
            CU_ASSERT(add(number, 1 + step % 999, 1 + number % 700, 1));
        is_live[number] = !is_live[number];
    }
    CU_ASSERT_EQUAL(profiler.stack_count, 700);
    close_profiler();
}

TEST(the_peak_keeps_what_was_live_then) {
    CU_ASSERT_FATAL(open_profiler(SIZE_MAX));
    add(0, 100, 1, 1);
    add(1, 50, 2, 1);
    const struct tallies *first = &find(0)->record->tallies, *second = &find(1)->record->tallies;
    drop(0);
    add(2, 70, 2, 1);
    CU_ASSERT(tally_at_peak(first, profiler.peak_number).bytes == 100 && first->live.bytes == 0);
    CU_ASSERT(tally_at_peak(second, profiler.peak_number).bytes == 50 && second->live.bytes == 120);
    add(3, 31, 2, 1);
    drop(2);
    CU_ASSERT(tally_at_peak(first, profiler.peak_number).bytes == 0 && first->ever.bytes == 100);
    CU_ASSERT_EQUAL(tally_at_peak(second, profiler.peak_number).bytes, 151);
    close_profiler();
}

TEST(a_full_table_of_stacks_loses_detail_and_no_bytes) {
    CU_ASSERT_FATAL(open_profiler(SIZE_MAX));
    for (size_t number = 0; number < STACK_MAX_COUNT; number++)
        add(number, 1, 1, number);
    CU_ASSERT(find(0)->record->stack.depth == 2 && find(STACK_MAX_COUNT - 1)->record->stack.depth == 1);
    for (size_t number = STACK_MAX_COUNT; number < STACK_MAX_COUNT / 4 * 5; number++)
        add(number, 1, number, 1);
    CU_ASSERT_EQUAL(profiler.stack_count, STACK_MAX_COUNT);
    CU_ASSERT_EQUAL(profiler.tallies.live.bytes, STACK_MAX_COUNT / 4 * 5);
    close_profiler();
}

TEST(any_mapping_may_fail) {
    for (size_t failing_call = 0, fault_count = 1; fault_count; failing_call++) {
        size_t added_count = 0;
        if (!open_profiler(failing_call))
            CU_ASSERT_FATAL(profiler_init(&profiler));
        for (size_t number = 0; number < 1200; number++)
            added_count += add(number, 1, number + 1, 1);
        CU_ASSERT(added_count >= 1199 && profiler.tallies.live.bytes == added_count);
        fault_count = fake.fault_count;
        close_profiler();
    }
}
