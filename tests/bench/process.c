/* What an allocator costs a process as a whole. Usage: process NAME THREADS SEED (the last two are unused).
 * Prints one figure, in the unit that ends the name. */
#include <spawn.h>

#include "tests/bench/common.h"

static void trivial_work(void) {
    free(memset(checked(malloc(100)), 1, 100));
}

static double start_us(void) {
    enum { STARTS = 200 };
    char *arguments[] = {"/proc/self/exe", "trivial", NULL};
    double start = now();
    for (int i = 0; i < STARTS; i++) {
        pid_t child;
        if (posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ))
            fail("posix_spawn");
        await_child(child);
    }
    return (now() - start) / STARTS * 1e6;
}

static double start_kib(void) {
    trivial_work();
    return (double)proc_bytes("/proc/self/smaps_rollup", "\nRss:") / KiB;
}

/* From fork until a child that allocates once has been reaped. */
static double time_forks(size_t heap_bytes, int forks) {
    uint64_t rng = 1;
    for (size_t total = 0, size; total < heap_bytes; total += size) {
        size = mixed(&rng);
        memset(checked(malloc(size)), 1, size);
    }
    double start = now();
    for (int i = 0; i < forks; i++) {
        pid_t child = fork();
        if (child == 0)
            trivial_work(), _exit(0);
        await_child(child);
    }
    return (now() - start) / forks * 1e6;
}

static double fork_small_us(void) {
    return time_forks(MiB, 200);
}
static double fork_large_us(void) {
    return time_forks(256 * MiB, 10);
}

static const struct {
    const char *name;
    double (*measure)(void);
} figures[] = {
    {"start-us", start_us},
    {"start-KiB", start_kib},
    {"fork-1MiB-us", fork_small_us},
    {"fork-256MiB-us", fork_large_us},
};

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "trivial") == 0)
        return trivial_work(), 0;
    require_preload();
    for (size_t i = 0; i < COUNT(figures); i++) {
        if (argc == 1)
            puts(figures[i].name);
        if (argc == 4 && strcmp(argv[1], figures[i].name) == 0)
            return printf("%.1f\n", figures[i].measure()) < 0;
    }
    if (argc > 1)
        fail("usage: process NAME THREADS SEED");
}
