/* fork() under load neither hangs nor leaves the child a damaged heap. */
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/contract/harness/blocks.h"
#include "tests/contract/harness/process.h"

enum { FORK_COUNT = 20, LOAD_THREAD_COUNT = 3, INHERITED_BYTES = 5000 };

static atomic_bool stopping;
static atomic_uint load_rounds;
static void *inherited;

static void *repeat(void *step) {
    while (!stopping)
        (*(void (**)(unsigned))step)(load_rounds++);
    return NULL;
}

static void fork_under(void (*load_step)(unsigned round), void (*child)(void)) {
    inherited = allocate_bytes(INHERITED_BYTES);
    fill(inherited, INHERITED_BYTES, 4);
    pthread_t threads[LOAD_THREAD_COUNT];
    for (size_t i = 0; i < LOAD_THREAD_COUNT; i++)
        threads[i] = start_thread(repeat, &load_step);
    for (int i = 0; i < FORK_COUNT; i++) {
        for (unsigned seen = load_rounds; load_rounds == seen;)
            sched_yield();
        run_in_fork(child);
    }
    stopping = true;
    for (size_t i = 0; i < LOAD_THREAD_COUNT; i++)
        join_thread(threads[i]);
    exercise_heap();
}

/* Trimming takes in what the vanished threads had cached, and churning then hands it out. */
static void use_heap(void) {
    REQUIRE(holds_fill(inherited, INHERITED_BYTES, 4));
    churn(1, 50);
    malloc_trim(0);
    churn(2, 100);
    free(allocate_bytes(9 * MIB));
}

static void allocate_in_every_tier(unsigned round) {
    churn(round, 50);
    free_chain(allocate_chain(16 + round % 64 * 16, 100 * KIB));
    free(allocate_bytes(9 * MIB));
}

SCENARIO(fork_while_threads_allocate) {
    fork_under(allocate_in_every_tier, use_heap);
}

static void allocate_and_trim(unsigned round) {
    churn(round, 50);
    malloc_trim(0);
}

SCENARIO(fork_while_threads_purge) {
    fork_under(allocate_and_trim, use_heap);
}

static void *churn_briefly(void *unused) {
    churn(3, 20);
    return unused;
}

static void run_short_thread(unsigned round) {
    (void)round;
    run_in_thread(churn_briefly, NULL);
}

SCENARIO(fork_while_threads_start_and_end) {
    fork_under(run_short_thread, use_heap);
}

/* One thread allocates with a stream locked, while another waits for that stream with the list of streams
 * locked, which is a lock that fork() takes too. */
static void use_stdio(unsigned round) {
    if (round % 2) {
        fflush(NULL);
        return;
    }
    FILE *stream = fopen("/dev/null", "w");
    REQUIRE(stream);
    flockfile(stream);
    fputs("text", stream);
    allocate_in_every_tier(round);
    funlockfile(stream);
    fclose(stream);
}

SCENARIO(fork_while_threads_are_inside_stdio) {
    fork_under(use_stdio, use_heap);
}

static int handler_calls;

static void allocate_in_handler(void) {
    allocate_in_every_tier((unsigned)handler_calls++);
}

static void register_handlers(void) {
    REQUIRE(pthread_atfork(allocate_in_handler, allocate_in_handler, allocate_in_handler) == 0);
}

SCENARIO(fork_with_handlers_registered_before_ours, .before_constructors = register_handlers) {
    fork_under(allocate_in_every_tier, use_heap);
    REQUIRE(handler_calls == 2 * FORK_COUNT);
}

SCENARIO(fork_with_handlers_registered_after_ours) {
    exercise_heap();
    register_handlers();
    fork_under(allocate_in_every_tier, use_heap);
    REQUIRE(handler_calls == 2 * FORK_COUNT);
}

static void wait_for_allocating_thread(void) {
    run_short_thread(0);
}

SCENARIO(a_later_handler_may_wait_for_a_thread_that_allocates) {
    exercise_heap();
    REQUIRE(pthread_atfork(wait_for_allocating_thread, wait_for_allocating_thread, NULL) == 0);
    run_in_fork(exercise_heap);
}

static void fork_again(void) {
    use_heap();
    run_in_fork(use_heap);
    free(inherited);
}

SCENARIO(fork_a_grandchild) {
    fork_under(allocate_in_every_tier, fork_again);
}
