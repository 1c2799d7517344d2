#include "tests/api/fixture.h"

#include "allocator/api/registry.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { THREAD_COUNT = 3, SLOT_COUNT = 256 };

static bh_heap *shared;
static _Atomic(size_t *) slots[SLOT_COUNT];
static atomic_size_t fault_count;
static pthread_barrier_t barrier;

static void start_threads(pthread_t *threads, void *(*body)(void *)) {
    for (uintptr_t i = 0; i < THREAD_COUNT; i++)
        CU_ASSERT_EQUAL_FATAL(pthread_create(&threads[i], NULL, body, (void *)i), 0);
}

static void join_threads(const pthread_t *threads) {
    for (size_t i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
    CU_ASSERT_EQUAL(fault_count, 0);
}

/* Threads swap blocks through the slots, so most are freed by another thread. Each holds its own size. */
static void *swap_blocks(void *seed_argument) {
    unsigned seed = (unsigned)(uintptr_t)seed_argument;
    for (int step = 0; step < 3000; step++) {
        size_t size_bytes = 16 + random_size(&seed, 13), *block = bh_heap_malloc(shared, size_bytes);
        fault_count += !block;
        if (block)
            *block = size_bytes;
        size_t *old = bh_heap_move(shared, atomic_exchange(&slots[rand_r(&seed) % SLOT_COUNT], block));
        bh_heap_free_sized(shared, old, old ? *old : 0);
    }
    return NULL;
}

TEST(threads_share_a_heap_and_leave_no_cache_behind) {
    for (unsigned kind = KIND_SHARED; kind <= KIND_IN_MEMORY; kind += KIND_IN_MEMORY) {
        pthread_t threads[THREAD_COUNT];
        shared = open_heap(kind, 4 * MIB, (struct bh_heap_options){0});
        for (int round = 0; round < 2; round++) {
            start_threads(threads, swap_blocks);
            join_threads(threads);
        }
        CU_ASSERT_EQUAL(shared->instance.caches.thread_count, 0);
        for (size_t i = 0; i < SLOT_COUNT; i++)
            bh_heap_free(shared, atomic_exchange(&slots[i], NULL));
        CU_ASSERT_EQUAL(count_live(shared), 0);
        close_heap(shared);
    }
}

static void *outlive_heaps(void *unused) {
    for (int round = 0; round < 5; round++) {
        pthread_barrier_wait(&barrier);
        bh_heap_free(shared, bh_heap_malloc(shared, 64));
        fault_count += !bh_heap_malloc(shared, 64);
        pthread_barrier_wait(&barrier);
    }
    return unused;
}

TEST(a_heap_can_be_destroyed_while_its_users_live_on_or_end) {
    pthread_t threads[THREAD_COUNT];
    pthread_barrier_init(&barrier, NULL, THREAD_COUNT + 1);
    start_threads(threads, outlive_heaps);
    for (int round = 0; round < 5; round++) {
        shared = bh_heap_create(NULL);
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
        CU_ASSERT_EQUAL(count_live(shared), THREAD_COUNT);
        close_heap(shared);
    }
    join_threads(threads);
    pthread_barrier_destroy(&barrier);
}

static pthread_key_t late_key;

static void use_heap_late(void *block) {
    bh_heap_free(shared, block);
    bh_heap_free(shared, bh_heap_malloc(shared, 100));
}

static void *leave_a_block_to_a_destructor(void *unused) {
    pthread_setspecific(late_key, bh_heap_malloc(shared, 100));
    return unused;
}

TEST(a_heap_works_in_thread_destructors) {
    pthread_t threads[THREAD_COUNT];
    shared = bh_heap_create(NULL);
    pthread_key_create(&late_key, use_heap_late);
    start_threads(threads, leave_a_block_to_a_destructor);
    join_threads(threads);
    CU_ASSERT_EQUAL(shared->instance.caches.thread_count, 0);
    CU_ASSERT_EQUAL(count_live(shared), 0);
    close_heap(shared);
}
