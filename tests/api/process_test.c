/* What heaps do to the process: forks, system calls and mappings. */
#include "tests/api/fixture.h"

#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static bh_heap *shared;
static atomic_bool must_stop;

static bool churn(bh_heap *heap, unsigned seed, unsigned max_log) {
    void *blocks[200];
    size_t count = bh_heap_malloc_batch(heap, random_size(&seed, max_log), blocks, ARRAY_COUNT(blocks));
    for (size_t i = 0; i < count; i++)
        blocks[i] = bh_heap_move(heap, blocks[i]);
    bh_heap_free_batch(heap, blocks, count);
    bh_pages_free(heap, bh_pages_alloc(heap, 1), 1);
    return count;
}

static void use_memory_under_seccomp(void *kind) {
    static char memory[BH_HEAP_MIN_BYTES];
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) != 0)
        _exit(2);
    bh_heap *heap = bh_heap_create(
        &(struct bh_heap_options){.memory = memory, .memory_bytes = sizeof memory, .single_threaded = kind});
    bool is_good = true;
    for (unsigned seed = 0; seed < 300; seed++)
        is_good &= churn(heap, seed, 13);
    bh_heap_trim(heap);
    is_good &= !bh_heap_malloc(heap, 100 * MIB) && !bh_heap_check(heap) && !count_live(heap);
    bh_heap_destroy(heap);
    syscall(SYS_exit, !is_good);
}

/* Strict mode kills the child at any call but read, write and exit. It also forbids reading the clock. */
TEST(a_heap_in_memory_makes_no_system_call) {
    CU_ASSERT_EQUAL(run_in_child(use_memory_under_seccomp, NULL).exit_code, 0);
    CU_ASSERT_EQUAL(run_in_child(use_memory_under_seccomp, &shared).exit_code, 0);
}

static void *churn_until_stopped(void *unused) {
    for (unsigned seed = 0; !must_stop; seed++) {
        bh_heap *own = bh_heap_create(NULL);
        churn(own, seed, 10);
        bh_heap_destroy(own);
        /* With a stream locked, which fork must not wait for while it holds the heap. */
        flockfile(stdout);
        churn(shared, seed, 15);
        funlockfile(stdout);
    }
    return unused;
}

static void *flush_until_stopped(void *unused) {
    /* The pause lets fork have the lock that this takes. */
    for (; !must_stop; usleep(100))
        (void)fflush(NULL);
    return unused;
}

static void *churn_once(void *heap) {
    return churn(heap, 1, 15) ? heap : NULL;
}

static void use_heaps_in_child(void *unused) {
    (void)unused;
    pthread_t thread;
    void *result = NULL;
    if (pthread_create(&thread, NULL, churn_once, shared) || pthread_join(thread, &result) || !result ||
        !churn_once(shared) || !churn_once(bh_heap_create(NULL)) || bh_heap_check(shared))
        _exit(1);
    bh_heap_destroy(shared);
}

TEST(fork_under_load_leaves_heaps_sound) {
    pthread_t threads[3];
    shared = bh_heap_create(NULL);
    for (size_t i = 0; i < ARRAY_COUNT(threads); i++)
        pthread_create(&threads[i], NULL, i ? churn_until_stopped : flush_until_stopped, NULL);
    for (int round = 0; round < 20; round++)
        CU_ASSERT_EQUAL(run_in_child(use_heaps_in_child, NULL).exit_code, 0);
    must_stop = true;
    for (size_t i = 0; i < ARRAY_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    close_heap(shared);
}

static size_t mapped_bytes(void) {
    char text[64] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    CU_ASSERT_FATAL(file && fgets(text, sizeof text, file) && fclose(file) == 0);
    return strtoul(text, NULL, 10) * (size_t)getpagesize();
}

TEST(destroying_many_heaps_gives_their_address_space_back) {
    static bh_heap *heaps[300];
    bh_heap_trim(NULL);
    size_t before_bytes = mapped_bytes();
    for (size_t i = 0; i < ARRAY_COUNT(heaps); i++) {
        heaps[i] = bh_heap_create(NULL);
        CU_ASSERT_PTR_NOT_NULL(bh_heap_malloc(heaps[i], i % 50 ? 100 : 40 * MIB));
    }
    for (size_t i = 0; i < ARRAY_COUNT(heaps); i++)
        bh_heap_destroy(heaps[i]);
    CU_ASSERT(mapped_bytes() < before_bytes + 100 * MIB);
    bh_heap_trim(NULL);
    CU_ASSERT(mapped_bytes() < before_bytes + MIB);
}
