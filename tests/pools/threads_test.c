#include "tests/pools/fixture.h"

#include <pthread.h>
#include <unistd.h>

static bh_heap *heap;
static bh_sgi *sgi;
static bh_pool *pool;
static bh_pool_set *set;
static atomic_size_t fault_count;
static atomic_bool should_stop;
static pthread_barrier_t barrier;
static pthread_t threads[BH_THREAD_SLOT_COUNT + 20];

static void start_threads(size_t count, void *(*body)(void *)) {
    for (size_t i = 0; i < count; i++)
        CU_ASSERT_EQUAL_FATAL(pthread_create(&threads[i], NULL, body, (void *)(i + 1)), 0);
}

static void join_threads(size_t count) {
    while (count--)
        pthread_join(threads[count], NULL);
}

static void create_pools(void) {
    heap = lifetime_create_on(registry_start(), &(struct bh_heap_options){0});
    struct bh_pool_options pools[] = {{64, 0, 300, .when_empty = BH_EMPTY_USE_HEAP}, {.size_bytes = 160}};
    sgi = bh_sgi_create(heap, NULL);
    pool = bh_pool_create(heap, &(struct bh_pool_options){.size_bytes = 200});
    set = bh_pool_set_create(heap, pools, 2);
}

static bool are_sound(void) {
    return !fault_count && !bh_sgi_check(sgi) && !bh_pool_check(pool) && !bh_pool_set_check(set);
}

static void expect_all_back(void) {
    CU_ASSERT(are_sound());
    bh_sgi_trim(sgi);
    bh_pool_trim(pool);
    CU_ASSERT_EQUAL(bh_sgi_held_bytes(sgi) + bh_pool_held_bytes(pool), 0);
    bh_sgi_destroy(sgi);
    bh_pool_destroy(pool);
    bh_pool_set_destroy(set);
    CU_ASSERT_EQUAL(live_block_count(heap), 0);
    bh_heap_destroy(heap);
}

/* A place's number gives the pool and the size of the block that is left there for any thread to free. */
static _Atomic(void *) places[6000];

static void exchange(size_t place, bool refill) {
    size_t size_bytes = place / 3 % 200;
    void *block = !refill          ? NULL
                  : place % 3 == 0 ? bh_sgi_alloc(sgi, size_bytes)
                  : place % 3 == 1 ? bh_pool_alloc(pool)
                                   : bh_pool_set_alloc(set, size_bytes);
    if (refill && !block)
        fault_count++;
    block = atomic_exchange(&places[place], stamp(block, size_bytes));
    if (block && !is_stamped(block, size_bytes))
        fault_count++;
    if (place % 3 == 0)
        bh_sgi_free(sgi, block, size_bytes);
    else if (place % 3 == 1)
        bh_pool_free(pool, block);
    else
        bh_pool_set_free(set, block);
}

static void empty_places(void) {
    for (size_t place = 0; place < ARRAY_COUNT(places); place++)
        exchange(place, false);
}

static void *trade(void *seed) {
    uint64_t state = (uintptr_t)seed;
    for (size_t step = 1; step <= 30000; step++) {
        state = state * 6364136223846793005U + 1;
        exchange((state >> 33) % ARRAY_COUNT(places), step / 5000 % 2 == 0);
        if (step % 4000 == 0)
            bh_sgi_trim(sgi), bh_pool_trim(pool), bh_pool_set_trim(set);
    }
    return NULL;
}

TEST(threads_free_each_others_blocks) {
    create_pools();
    start_threads(4, trade);
    join_threads(4);
    empty_places();
    expect_all_back();
}

static pthread_key_t late_key;

static void use_in_destructor(void *number) {
    exchange((uintptr_t)number, true);
    exchange((uintptr_t)number, false);
}

static void *use_briefly(void *number) {
    pthread_setspecific(late_key, number);
    exchange((uintptr_t)number, true);
    pthread_barrier_wait(&barrier);
    exchange((uintptr_t)number + 1, true);
    return NULL;
}

TEST(more_threads_than_slots_leave_nothing_behind) {
    create_pools();
    pthread_key_create(&late_key, use_in_destructor);
    pthread_barrier_init(&barrier, NULL, ARRAY_COUNT(threads));
    start_threads(ARRAY_COUNT(threads), use_briefly);
    join_threads(ARRAY_COUNT(threads));
    pthread_barrier_destroy(&barrier);
    empty_places();
    expect_all_back();
}

enum { COUNT = 4000 };

static void *hoard(void *number) {
    void *blocks[COUNT / 8];
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++)
        fault_count += !(blocks[i] = bh_pool_alloc(pool));
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++)
        bh_pool_free(pool, blocks[i]);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return number;
}

TEST(count_is_there_whatever_other_threads_cache_and_heap_may_end_first) {
    create_pools();
    pool = bh_pool_create(heap, &(struct bh_pool_options){32, 0, COUNT, BH_EMPTY_FAIL, .thread_count = 4});
    pthread_barrier_init(&barrier, NULL, 7);
    start_threads(6, hoard);
    pthread_barrier_wait(&barrier);
    size_t count = 0;
    while (bh_pool_alloc(pool))
        count++;
    CU_ASSERT(count >= COUNT && count <= COUNT + COUNT / 8 && are_sound());
    bh_heap_destroy(heap);
    pthread_barrier_wait(&barrier);
    join_threads(6);
    pthread_barrier_destroy(&barrier);
}

static void *trade_until_stopped(void *seed) {
    while (!should_stop)
        trade(seed);
    return NULL;
}

static void use_in_child(void *unused) {
    (void)unused;
    empty_places();
    for (size_t place = 0; place < ARRAY_COUNT(places); place++)
        exchange(place, true);
    _exit(!are_sound());
}

TEST(fork_under_load_leaves_pools_sound) {
    create_pools();
    start_threads(2, trade_until_stopped);
    for (int i = 0; i < 30; i++)
        CU_ASSERT_EQUAL(run_in_child(use_in_child, NULL).exit_code, 0);
    should_stop = true;
    join_threads(2);
    empty_places();
    expect_all_back();
}
