/* Freed memory leaves the resident set. */
#include <unistd.h>

#include "tests/contract/harness/blocks.h"
#include "tests/contract/harness/process.h"

#define BURST_BYTES (128 * MIB)

enum { WORKER_COUNT = 8, REPEAT_COUNT = 3 };

static size_t block_bytes;

/* Repeated, because that is what tempts an allocator to keep the memory. */
static void burst(size_t total_bytes) {
    for (int i = 0; i < REPEAT_COUNT; i++)
        free_chain(allocate_chain(block_bytes, total_bytes));
}

static void burst_alone(void) {
    size_t baseline_bytes = resident_bytes();
    burst(BURST_BYTES);
    require_burst_returned(baseline_bytes, BURST_BYTES);
}

static pthread_barrier_t all_there;

static void *burst_in_step(void *unused) {
    for (int i = 0; i < REPEAT_COUNT; i++) {
        struct chain *chain = allocate_chain(block_bytes, BURST_BYTES / WORKER_COUNT);
        pthread_barrier_wait(&all_there);
        free_chain(chain);
    }
    pthread_barrier_wait(&all_there);
    pause();
    return unused;
}

static void burst_in_workers(void) {
    size_t baseline_bytes = resident_bytes();
    pthread_barrier_init(&all_there, NULL, WORKER_COUNT + 1);
    for (int i = 0; i < WORKER_COUNT; i++)
        start_thread(burst_in_step, NULL);
    for (int i = 0; i <= REPEAT_COUNT; i++)
        pthread_barrier_wait(&all_there);
    require_burst_returned(baseline_bytes, BURST_BYTES);
}

static void *warm_up(void *unused) {
    burst(16 * MIB);
    return unused;
}

/* The parent has threads, perhaps the allocator's among them, and the daemon inherits none. */
static void daemonize(void (*daemon_body)(void)) {
    run_in_thread_that_stays(warm_up, NULL);
    warm_up(NULL);
    pid_t child = fork();
    if (child == 0) {
        REQUIRE(setsid() > 0);
        run_in_fork(daemon_body);
        _exit(0);
    }
    require_success(child);
}

SCENARIO(a_burst_is_returned_with_one_thread, .shapes = TIER_SHAPES, .sleepy = true) {
    block_bytes = shape.size_bytes;
    burst_alone();
}

SCENARIO(a_burst_is_returned_with_many_threads, .shapes = TIER_SHAPES, .sleepy = true) {
    block_bytes = shape.size_bytes;
    burst_in_workers();
}

SCENARIO(a_burst_is_returned_once_the_other_threads_have_ended, .sleepy = true) {
    block_bytes = 5000;
    run_in_thread(warm_up, NULL);
    burst_alone();
}

static void *allocate_burst(void *chain) {
    *(struct chain **)chain = allocate_chain(500, BURST_BYTES);
    return NULL;
}

SCENARIO(a_burst_is_returned_when_its_thread_is_blocked, .sleepy = true) {
    size_t baseline_bytes = resident_bytes();
    struct chain *chain;
    run_in_thread_that_stays(allocate_burst, &chain);
    free_chain(chain);
    require_burst_returned(baseline_bytes, BURST_BYTES);
}

/* In this order the last blocks to be freed, which a cache keeps, are spread over the whole burst. */
SCENARIO(a_burst_is_returned_when_freed_in_scattered_order, .shapes = TIER_SHAPES, .sleepy = true) {
    size_t baseline_bytes = resident_bytes();
    struct chain *chain = allocate_chain(shape.size_bytes, BURST_BYTES);
    thin_chain(chain, 40);
    thin_chain(chain, 40);
    free_chain(chain);
    require_burst_returned(baseline_bytes, BURST_BYTES);
}

enum { POOL_THREAD_COUNT = 400 };

static void *hold_then_free_scattered(void *unused) {
    struct chain *chain = allocate_chain(block_bytes, BURST_BYTES / POOL_THREAD_COUNT);
    pthread_barrier_wait(&all_there);
    pthread_barrier_wait(&all_there);
    thin_chain(chain, 1 + 4 * KIB / block_bytes);
    free_chain(chain);
    pthread_barrier_wait(&all_there);
    pause();
    return unused;
}

/* By then a background thread has run out of work. Each cache is left with blocks of many pages. */
SCENARIO(a_burst_is_returned_when_a_pool_frees_it_after_a_lull, .shapes = TIER_SHAPES, .max_size_bytes = MIB,
         .sleepy = true) {
    size_t baseline_bytes = resident_bytes();
    block_bytes = shape.size_bytes;
    pthread_barrier_init(&all_there, NULL, POOL_THREAD_COUNT + 1);
    for (int i = 0; i < POOL_THREAD_COUNT; i++)
        start_thread(hold_then_free_scattered, NULL);
    pthread_barrier_wait(&all_there);
    for (int slept = 0; slept < 4000 && thread_count() > POOL_THREAD_COUNT + 1; slept += 10)
        sleep_milliseconds(10);
    pthread_barrier_wait(&all_there);
    pthread_barrier_wait(&all_there);
    require_burst_returned(baseline_bytes, BURST_BYTES);
}

SCENARIO(a_burst_is_returned_in_a_daemon_with_one_thread, .sleepy = true) {
    block_bytes = 5000;
    daemonize(burst_alone);
}

SCENARIO(a_burst_is_returned_in_a_daemon_with_many_threads, .sleepy = true) {
    block_bytes = 5000;
    daemonize(burst_in_workers);
}

SCENARIO(a_burst_is_returned_without_the_background_thread, .options = "background=off", .sleepy = true) {
    block_bytes = 5000;
    burst_in_workers();
}

SCENARIO(trim_lowers_rss_at_once, .shapes = TIER_SHAPES) {
    size_t baseline_bytes = resident_bytes();
    block_bytes = shape.size_bytes;
    burst(24 * MIB);
    malloc_trim(0);
    REQUIRE_BELOW(resident_bytes(), baseline_bytes + 2 * MIB);
}

SCENARIO(trim_lowers_rss_between_live_blocks, .shapes = TIER_SHAPES, .max_size_bytes = MIB) {
    size_t baseline_bytes = resident_bytes();
    struct chain *chain = allocate_chain(shape.size_bytes, 48 * MIB);
    /* An eighth of the pages or so hold a survivor. */
    thin_chain(chain, 8 * (shape.size_bytes + (size_t)sysconf(_SC_PAGESIZE)) / shape.size_bytes);
    malloc_trim(0);
    REQUIRE_BELOW(resident_bytes(), baseline_bytes + 12 * MIB);
    free_chain(chain);
}
