#include "allocator/pools/threads.h"

#include "allocator/pools/fronts.h"

#include <pthread.h>

_Thread_local size_t bh_thread_slot;
static _Thread_local bool has_ended __attribute__((tls_model("initial-exec")));

static pthread_once_t start_once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_exit_key;

static struct lock list_lock; /* Guards the rest. */
static struct pool *first_pool;
static uint64_t slots_in_use[BH_THREAD_SLOT_COUNT / 64] = {1};
static atomic_size_t free_slot_count = BH_THREAD_SLOT_COUNT - 1; /* Also read without the lock. */

#define FOR_EACH_POOL for (struct pool *pool = first_pool; pool; pool = pool->next)

static void release_slot(size_t slot, const char *call) {
    FOR_EACH_POOL {
        pool_lock(pool);
        fronts_detach(pool, slot, call);
        pool_unlock(pool);
    }
    bitmap_clear(slots_in_use, slot);
    BUMP(free_slot_count, 1);
}

static void end_thread(void *unused) {
    (void)unused;
    has_ended = true;
    lock_acquire(&list_lock);
    release_slot(bh_thread_slot, "thread exit");
    bh_thread_slot = 0;
    lock_release(&list_lock);
}

size_t threads_own_slot(void) {
    if (bh_thread_slot || has_ended || !PEEK(free_slot_count))
        return bh_thread_slot;
    lock_acquire(&list_lock);
    size_t slot = bitmap_run_end(slots_in_use, 0, BH_THREAD_SLOT_COUNT, true) % BH_THREAD_SLOT_COUNT;
    if (slot) {
        bitmap_set(slots_in_use, slot);
        BUMP(free_slot_count, (size_t)-1);
    }
    lock_release(&list_lock);
    bh_thread_slot = slot;
    /* Outside the lock, because it may allocate. */
    if (slot && pthread_setspecific(thread_exit_key, &first_pool) != 0)
        end_thread(NULL);
    return bh_thread_slot;
}

static void for_each_lock(struct pool *pool, void (*action)(struct lock *lock)) {
    FOR_EACH_SHELF(pool) {
        action(&shelf->lock);
    }
}

static void before_fork(void) {
    lock_hold_for_fork(&list_lock);
    FOR_EACH_POOL {
        for_each_lock(pool, lock_hold_for_fork);
    }
}

static void after_fork_in_parent(void) {
    FOR_EACH_POOL {
        for_each_lock(pool, lock_release_after_fork);
    }
    lock_release_after_fork(&list_lock);
}

static void after_fork_in_child(void) {
    for (size_t slot = 1; slot < BH_THREAD_SLOT_COUNT; slot++)
        if (slot != bh_thread_slot && bitmap_test(slots_in_use, slot))
            release_slot(slot, NULL);
    after_fork_in_parent();
}

static void start(void) {
    static struct process_hooks hooks = {.before_fork = before_fork,
                                         .after_fork_in_parent = after_fork_in_parent,
                                         .after_fork_in_child = after_fork_in_child};
    struct os *os = registry_start();
    if (!os || pthread_key_create(&thread_exit_key, end_thread) != 0)
        return;
    lock_init(&list_lock, os);
    process_add_hooks(&hooks);
}

/* So that the first pool makes no system call for this, and the key is one that needs no memory. */
__attribute__((constructor(103))) static void start_early(void) {
    pthread_once(&start_once, start);
}

static void unlink_pool(struct pool *pool) {
    *(pool->previous ? &pool->previous->next : &first_pool) = pool->next;
    if (pool->next)
        pool->next->previous = pool->previous;
}

static void remove_pools_of(struct bh_heap *heap) {
    lock_acquire(&list_lock);
    FOR_EACH_POOL {
        if (pool->head.heap == heap)
            unlink_pool(pool);
    }
    lock_release(&list_lock);
}

bool threads_add_pool(struct pool *pool) {
    start_early();
    if (!list_lock.os)
        return false;
    if (pool->head.heap)
        pool->head.heap->before_destroy = remove_pools_of;
    lock_acquire(&list_lock);
    pool->next = first_pool;
    if (pool->next)
        pool->next->previous = pool;
    first_pool = pool;
    /* Made by another library's fork handler, between ours. */
    if (PEEK(list_lock.forking_thread))
        for_each_lock(pool, lock_hold_for_fork);
    lock_release(&list_lock);
    return true;
}

void threads_remove_pool(struct pool *pool) {
    lock_acquire(&list_lock);
    unlink_pool(pool);
    lock_release(&list_lock);
}
