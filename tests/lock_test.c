#include "allocator/lock.h"

#include <pthread.h>
#include <sched.h>

#include "allocator/os_linux.h"
#include "tests/layer_test.h"

enum { THREAD_COUNT = 4, ROUND_COUNT = 20000 };

static struct os os;
static struct lock lock;
static size_t guarded_count;

static void reset(void) {
    os_linux_init(&os);
    lock_init(&lock, &os);
    guarded_count = 0;
}

static void *count_up(void *unused) {
    for (int round = 0; round < ROUND_COUNT; round++) {
        lock_acquire(&lock);
        guarded_count++;
        lock_release(&lock);
    }
    return unused;
}

TEST(sleepers_are_woken_and_exclude_one_another) {
    reset();
    pthread_t threads[THREAD_COUNT];
    lock_acquire(&lock);
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_create(&threads[i], NULL, count_up, NULL);
    while (PEEK(lock.state) != LOCK_AWAITED)
        sched_yield();
    CU_ASSERT(guarded_count == 0);
    lock_release(&lock);
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
    CU_ASSERT(guarded_count == THREAD_COUNT * ROUND_COUNT);
}

static void *try_briefly(void *unused) {
    if (!lock_try(&lock))
        return unused;
    lock_release(&lock);
    return &lock;
}

static bool another_thread_gets_it(void) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, try_briefly, NULL);
    pthread_join(thread, &result);
    return result;
}

TEST(only_a_forking_thread_may_take_it_again) {
    reset();
    lock_hold_for_fork(&lock);
    CU_ASSERT(try_briefly(NULL) != NULL);
    CU_ASSERT(!another_thread_gets_it());
    lock_release_after_fork(&lock);
    CU_ASSERT(another_thread_gets_it());

    lock_acquire(&lock);
    CU_ASSERT(try_briefly(NULL) == NULL);
    lock_release(&lock);
}
