/* Call stacks for the profiler, from glibc's backtrace(), and only where that cannot deadlock.
 *
 * backtrace() loads libgcc_s on first use. That library guards the frames that a program has registered, as
 * JIT compilers do, with a mutex, and calls malloc while it holds it. A stack is therefore just the call
 * site:
 *  - before unwinder_start(), and for libgcc_s's own requests;
 *  - during a fork, and in the child of a process with threads, one of which may have held the mutex;
 *  - in a static program, where the unwinder cannot be told from the rest, and without backtrace(), as on
 * musl.
 */
#pragma once

#include "allocator/observe/profiler.h"

/* It allocates and takes the loader's lock, so call it with no lock held, and never from inside malloc. */
void unwinder_start(void);
/* The stack begins at `site`, the return address of the program's call. */
void unwinder_capture(struct call_stack *stack, const void *site);

/* Waits for the threads that are unwinding. They may allocate, so no lock of the heap may be held yet. */
void unwinder_before_fork(struct os *os);
void unwinder_after_fork_in_parent(void);
void unwinder_after_fork_in_child(bool had_other_threads);
