/* Threads that run only when and for as long as they are told to, so that a schedule replays exactly.
 *
 * They are coroutines, and the code that tells them is the driver. They take over the fake os's waits, wakes,
 * barriers and thread calls. Code that is compiled with preempt.h can be paused at each atomic step; other
 * code runs until it waits.
 */
#pragma once

#include "fuzz/fake_os.h"

/* The program's threads are numbered from 0. One more is for the os to spawn. */
enum { PROGRAM_THREAD_COUNT = 7, SPAWNED_THREAD = PROGRAM_THREAD_COUNT };

#define ALL_STEPS SIZE_MAX

/* For the driver. Where it leaves the order open, `seed` picks it. */
void threads_init(struct fake_os *fake, unsigned seed);
/* Gives a thread its next job, once it has finished its last one. Does not run it. */
void threads_assign(unsigned thread, void *(*body)(void *), void *argument);
/* Runs a thread until its job ends, it waits, or it has made this many steps. A timed wait that it is in runs
 * out first, and any other ends early. */
void threads_run(unsigned thread, size_t step_count);
/* Interleaves all threads until this one has finished its job. */
void threads_finish(unsigned thread);
/* Interleaves them until all have finished, except that the spawned one may be asleep. */
void threads_settle(void);
/* Pauses whoever makes the next `count` purges, which in a real kernel take thousands of steps' time. */
void threads_stall_in_purges(size_t count);

/* For a job. */
unsigned threads_current(void);
/* From now on the caller is a new thread, and the one that it was is dead. */
void threads_renew(void);
/* As in the child of a fork. True if any of the others was in the middle of something. */
bool threads_end_others(void);
