/* Calls at the very start and end of a process or a thread. */
#include <limits.h>
#include <stdio.h>

#include "tests/contract/harness/blocks.h"
#include "tests/contract/harness/process.h"

static void *early_block;

static void allocate_early(void) {
    exercise_heap();
    early_block = allocate_bytes(100);
    fill(early_block, 100, 3);
}

SCENARIO(works_before_any_constructor, .before_constructors = allocate_early) {
    exercise_heap();
    REQUIRE(holds_fill(early_block, 100, 3));
    free(early_block);
}

static pthread_key_t key;
static _Thread_local int destructor_round;
static int first_busy_round;
static int busy_round_count;

static void destroy_value(void *value) {
    if (++destructor_round >= first_busy_round) {
        churn((unsigned)destructor_round, 100);
        busy_round_count++;
    }
    if (destructor_round < PTHREAD_DESTRUCTOR_ITERATIONS)
        pthread_setspecific(key, value);
}

static void *set_value(void *allocates) {
    if (allocates)
        churn(0, 100);
    pthread_setspecific(key, &key);
    return NULL;
}

static void run_destructors(bool body_allocates, int first_round) {
    enum { THREAD_COUNT = 20 };
    /* Made after the allocator's key, so that in each round our destructor runs after its own. */
    free(allocate_bytes(1));
    REQUIRE(pthread_key_create(&key, destroy_value) == 0);
    first_busy_round = first_round;
    for (int i = 0; i < THREAD_COUNT; i++)
        run_in_thread(set_value, body_allocates ? &key : NULL);
    REQUIRE(busy_round_count == THREAD_COUNT * (PTHREAD_DESTRUCTOR_ITERATIONS - first_round + 1));
    malloc_trim(0);
    run_in_fork(exercise_heap);
}

SCENARIO(works_in_every_round_of_tls_destructors) {
    run_destructors(true, 1);
}

SCENARIO(works_when_a_threads_first_call_is_in_a_tls_destructor) {
    run_destructors(false, 1);
}

SCENARIO(works_when_a_threads_first_call_is_in_the_last_round) {
    run_destructors(false, PTHREAD_DESTRUCTOR_ITERATIONS);
}

static void *exercise_here(void *unused) {
    exercise_heap();
    return unused;
}

/* exit() flushes streams after every handler and destructor has run, the allocator's included. */
static ssize_t allocate_in_last_flush(void *block, const char *data, size_t length) {
    (void)data;
    if (!length) /* musl ends a flush so. */
        return 0;
    free(block);
    exercise_heap();
    fputs("flushed\n", stderr);
    return (ssize_t)length;
}

static void allocate_at_exit(void) {
    exercise_heap();
    run_in_thread(exercise_here, NULL);
}

SCENARIO(works_after_exit_has_begun) {
    FILE *stream =
        fopencookie(allocate_bytes(100), "w", (cookie_io_functions_t){.write = allocate_in_last_flush});
    REQUIRE(stream && fputs("pending", stream) >= 0);
    REQUIRE(atexit(allocate_at_exit) == 0);
    expect_message("flushed");
}

static void *churn_for_ever(void *unused) {
    for (unsigned seed = 0; seed < UINT_MAX; seed++)
        churn(seed, 100);
    return unused;
}

SCENARIO(exit_while_other_threads_allocate) {
    for (int i = 0; i < 3; i++)
        start_thread(churn_for_ever, NULL);
    exercise_heap();
}
