/* What the suites of timed workloads share. Usage of each: SUITE NAME THREADS SEED. Prints seconds. */
#pragma once
#include "tests/bench/common.h"

static uint64_t seed;
static double start_time; /* a workload may move this past its set-up */

static inline uint64_t rng_for(void *thread) {
    return seed * 7919 + (uintptr_t)thread * 104729 + 1;
}

/* A block holds its own address, so two owners of one block are noticed. */
static inline void *stamped(void *p) {
    *(void **)checked(p) = p;
    return p;
}

static inline void drop(void *p) {
    if (p && *(void **)p != p)
        fail("a live block was overwritten");
    free(p);
}

static inline void touch_pages(char *p, size_t from, size_t size) {
    for (size_t at = from; at < size; at += 4096)
        p[at] = 1;
}

static inline void churn(void *thread, size_t count, size_t steps, unsigned low, unsigned high) {
    uint64_t rng = rng_for(thread);
    void **slots = scratch(count * sizeof *slots);
    for (size_t step = 0; step < steps; step++) {
        size_t i = below(&rng, count), size = octaves(&rng, low, high);
        drop(slots[i]);
        slots[i] = stamped(malloc(size));
        if (low >= 15)
            touch_pages(slots[i], 4096, size);
    }
    for (size_t i = 0; i < count; i++)
        drop(slots[i]);
}

enum { AS_ASKED = -1, IN_PAIRS = -2, MAIN_THREAD = 0 };

struct workload {
    const char *name;
    void *(*body)(void *thread);
    int threads; /* a count, or one of the above */
};

static inline size_t thread_count(const struct workload *workload, size_t asked) {
    if (workload->threads >= 0)
        return (size_t)workload->threads;
    if (asked < 1 || asked > MAX_THREADS)
        fail("thread count out of range");
    return workload->threads == IN_PAIRS ? asked + asked % 2 : asked;
}

/* With no arguments, lists the workloads. */
static inline int run_timed(const struct workload *workloads, size_t count, int argc, char **argv) {
    require_preload();
    for (const struct workload *workload = workloads; workload < workloads + count; workload++) {
        if (argc == 1)
            puts(workload->name);
        if (argc != 4 || strcmp(argv[1], workload->name) != 0)
            continue;
        size_t threads = thread_count(workload, strtoul(argv[2], NULL, 10));
        seed = strtoul(argv[3], NULL, 10);
        start_time = now();
        if (threads == MAIN_THREAD)
            workload->body(NULL);
        else
            run_threads(threads, workload->body);
        return printf("%.6f\n", now() - start_time) < 0;
    }
    if (argc > 1)
        fail("usage: SUITE NAME THREADS SEED");
    return 0;
}
