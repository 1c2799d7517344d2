/* Programs for the command to look at. Usage: subject NAME [ARGUMENT]. Each does its work, prints a line, and
 * then blocks until its input ends. Only the C library is linked, so the allocator is whichever is preloaded.
 */
#include <buddyheap.h>
#include <buddyheap/stats.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#pragma weak bh_heap_create
#pragma weak bh_heap_destroy
#pragma weak bh_heap_malloc
#pragma weak bh_stats_read
#pragma weak bh_stats_read_all
#pragma weak bh_stats_write

#define SITE __attribute__((noinline))

enum { MIB = 1 << 20, RING_COUNT = 1000 };

static void *volatile kept;
static void *ring[RING_COUNT];

static void *block_on_input(void *unused) {
    (void)!write(STDOUT_FILENO, "ready\n", 6);
    while (read(STDIN_FILENO, &(char){0}, 1) > 0) {
    }
    exit(0);
    return unused;
}

SITE void leaking_site(void) {
    kept = malloc(200);
}

SITE void busy_with_the_same_size(void) {
    kept = malloc(200);
    free(kept);
}

SITE void busy_with_a_ring(size_t turn) {
    free(ring[turn % RING_COUNT]);
    ring[turn % RING_COUNT] = calloc(1, 1 + turn * 7919 % 2000);
}

SITE void busy_growing(size_t turn) {
    static void *buffer;
    kept = buffer = realloc(buffer, 1 + turn % 256); // NOLINT(bugprone-suspicious-realloc-usage)
}

SITE void passing_burst(size_t size_bytes) {
    kept = malloc(size_bytes);
    free(kept);
}

static void leak(size_t size_bytes) {
    passing_burst(2 * size_bytes);
    for (size_t turn = 0; turn < size_bytes / 200; turn++) {
        leaking_site();
        busy_with_the_same_size();
        busy_with_a_ring(turn);
        busy_growing(turn);
    }
}

/* Two heaps with one name, and one in memory of our own. Prints what the calls say of them. */
static void make_heaps(const char *name) {
    static char memory[MIB];
    static struct bh_stats stats[4];
    for (int i = 0; i < 3; i++) {
        bh_heap *heap = bh_heap_create(&(struct bh_heap_options){
            .name = name, .memory = i == 2 ? memory : NULL, .memory_bytes = i == 2 ? MIB : 0});
        for (int block = 0; block < 100; block++)
            kept = bh_heap_malloc(heap, 64);
    }
    kept = malloc(20 * MIB);
    bh_stats_write(STDOUT_FILENO, stats, bh_stats_read_all(stats, 4), BH_STATS_JSON);
}

static void *come_and_go(void *unused) {
    bh_heap *heap = bh_heap_create(NULL);
    kept = bh_heap_malloc(heap, 100);
    passing_burst(5000);
    bh_heap_destroy(heap);
    return unused;
}

static void *churn(void *unused) {
    for (pthread_t thread; pthread_create(&thread, NULL, come_and_go, NULL) == 0;)
        pthread_join(thread, NULL);
    return unused;
}

static void time_reading(void) {
    static struct bh_stats stats;
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < 10000; i++)
        bh_stats_read(NULL, &stats);
    clock_gettime(CLOCK_MONOTONIC, &end);
    dprintf(STDOUT_FILENO, "%.1f\n",
            (double)(end.tv_sec - start.tv_sec) * 100 + (double)(end.tv_nsec - start.tv_nsec) * 1e-7);
}

static void *hold_a_cache(void *started) {
    passing_burst(100);
    pthread_barrier_wait(started);
    pause();
    return NULL;
}

static void start_idle_threads(unsigned count) {
    static pthread_barrier_t started;
    pthread_barrier_init(&started, NULL, count + 1);
    for (unsigned i = 0; i < count; i++)
        pthread_create(&(pthread_t){0}, NULL, hold_a_cache, &started);
    pthread_barrier_wait(&started);
}

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "", *argument = argc > 2 ? argv[2] : "";
    if (strcmp(name, "leak") == 0) {
        /* As a daemon does, which must not move its profiles. */
        (void)!chdir("/");
        leak(strtoul(argument, NULL, 10) * MIB);
    } else if (strcmp(name, "heaps") == 0) {
        make_heaps(argument);
    } else if (strcmp(name, "churn") == 0) {
        pthread_create(&(pthread_t){0}, NULL, churn, NULL);
    } else if (strcmp(name, "time-reading") == 0) {
        start_idle_threads((unsigned)strtoul(argument, NULL, 10));
        time_reading();
    } else if (strcmp(name, "undumpable") == 0) {
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    } else if (strcmp(name, "headless") == 0) {
        pthread_create(&(pthread_t){0}, NULL, block_on_input, NULL);
        pthread_exit(NULL);
    }
    block_on_input(NULL);
}
