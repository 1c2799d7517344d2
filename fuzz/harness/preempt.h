/* Included ahead of each source of the concurrent target, to make every atomic operation a step at which
 * threads.h may pause the thread. Locks are made of such operations.
 *
 * Memory is sequentially consistent, with one exception. A store that only a compiler fence follows stays
 * unseen by other threads until its thread's next atomic write, or until the os fences all threads.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>

void threads_step_load(const volatile void *address);
void threads_step_store(volatile void *address, size_t size_bytes);
void threads_step_update(void);
void threads_delay_last_store(void);
pthread_t threads_self(void);

#ifdef FUZZ_PREEMPT
#define pthread_self threads_self

#undef atomic_signal_fence
#define atomic_signal_fence(order) threads_delay_last_store()

#undef atomic_load_explicit
#define atomic_load_explicit(object, order)                                                                  \
    ({                                                                                                       \
        __auto_type loaded_ = (object);                                                                      \
        threads_step_load(loaded_);                                                                          \
        __c11_atomic_load(loaded_, order);                                                                   \
    })

#undef atomic_store_explicit
#define atomic_store_explicit(object, value, order)                                                          \
    ({                                                                                                       \
        __auto_type stored_ = (object);                                                                      \
        __typeof__(__c11_atomic_load(stored_, memory_order_relaxed)) value_ = (value);                       \
        threads_step_store(stored_, sizeof *stored_);                                                        \
        __c11_atomic_store(stored_, value_, order);                                                          \
    })

/* With a step after it too, since what follows an unlock need not be atomic. */
#define STEP_AROUND(update)                                                                                  \
    ({                                                                                                       \
        threads_step_update();                                                                               \
        __auto_type result_ = update;                                                                        \
        threads_step_update();                                                                               \
        result_;                                                                                             \
    })

/* <stdatomic.h> writes its read-modify-write macros in terms of these. */
#define __c11_atomic_exchange(...) STEP_AROUND(__c11_atomic_exchange(__VA_ARGS__))
#define __c11_atomic_fetch_add(...) STEP_AROUND(__c11_atomic_fetch_add(__VA_ARGS__))
#define __c11_atomic_fetch_sub(...) STEP_AROUND(__c11_atomic_fetch_sub(__VA_ARGS__))
#define __c11_atomic_compare_exchange_weak(...) STEP_AROUND(__c11_atomic_compare_exchange_weak(__VA_ARGS__))
#define __c11_atomic_compare_exchange_strong(...)                                                            \
    STEP_AROUND(__c11_atomic_compare_exchange_strong(__VA_ARGS__))
#endif
