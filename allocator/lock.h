/* A small sleeping lock.
 *
 * Order, outermost first: background.lock, caches.lock, heap.zones_lock, zone.purge_lock, zone.lock,
 * huge.lock, space.lock. Only fork holds the locks of two zones at once.
 */
#pragma once

#include "allocator/os.h"

#define REQUIRES(lock) THREAD_SAFETY(requires_capability(lock))
#define ACQUIRES(lock) THREAD_SAFETY(acquire_capability(lock))
#define TRY_ACQUIRES(lock) THREAD_SAFETY(try_acquire_capability(true, lock))
#define RELEASES(lock) THREAD_SAFETY(release_capability(lock))
#define UNCHECKED_LOCKING THREAD_SAFETY(no_thread_safety_analysis)

enum lock_state { LOCK_FREE, LOCK_HELD, LOCK_AWAITED };

struct THREAD_SAFETY(capability("mutex")) lock {
    atomic_uint state; /* Taken with acquire, which pairs with the release in lock_release. */
    unsigned reentry_count;
    /* Other libraries' fork handlers run while the forking thread holds every lock, and may allocate. */
    atomic_uintptr_t forking_thread;
    struct os *os;
};

bool lock_reenter(struct lock *lock);
void lock_wait(struct lock *lock);

INLINE void lock_init(struct lock *lock, struct os *os) {
    *lock = (struct lock){.os = os};
}

INLINE bool lock_try(struct lock *lock) TRY_ACQUIRES(lock) UNCHECKED_LOCKING {
    unsigned expected = LOCK_FREE;
    return LIKELY(atomic_compare_exchange_strong_explicit(&lock->state, &expected, LOCK_HELD,
                                                          memory_order_acquire, memory_order_relaxed)) ||
           lock_reenter(lock);
}

INLINE void lock_acquire(struct lock *lock) ACQUIRES(lock) UNCHECKED_LOCKING {
    if (!lock_try(lock))
        lock_wait(lock);
}

INLINE void lock_release(struct lock *lock) RELEASES(lock) UNCHECKED_LOCKING {
    if (UNLIKELY(lock->reentry_count))
        lock->reentry_count--;
    else if (UNLIKELY(atomic_exchange_explicit(&lock->state, LOCK_FREE, memory_order_release) ==
                      LOCK_AWAITED))
        lock->os->wake_one(lock->os, &lock->state);
}

/* Between these two calls the calling thread may take the lock again. */
void lock_hold_for_fork(struct lock *lock);
void lock_release_after_fork(struct lock *lock);
