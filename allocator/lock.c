#include "allocator/lock.h"

#include <pthread.h>

/* About two microseconds: most holders are done by then, and a sleep costs several times as much. */
enum { SPIN_COUNT = 2000 };

bool lock_reenter(struct lock *lock) {
    uintptr_t forking_thread = PEEK(lock->forking_thread);
    if (!forking_thread || forking_thread != (uintptr_t)pthread_self())
        return false;
    lock->reentry_count++;
    return true;
}

void lock_wait(struct lock *lock) UNCHECKED_LOCKING {
    for (unsigned spin = 0; spin < SPIN_COUNT; spin++)
        if (PEEK(lock->state) == LOCK_FREE && lock_try(lock))
            return;
    while (atomic_exchange_explicit(&lock->state, LOCK_AWAITED, memory_order_acquire) != LOCK_FREE)
        lock->os->wait(lock->os, &lock->state, LOCK_AWAITED, OS_FOREVER);
}

void lock_hold_for_fork(struct lock *lock) UNCHECKED_LOCKING {
    lock_acquire(lock);
    POKE(lock->forking_thread, (uintptr_t)pthread_self());
}

void lock_release_after_fork(struct lock *lock) UNCHECKED_LOCKING {
    POKE(lock->forking_thread, 0);
    lock_release(lock);
}
