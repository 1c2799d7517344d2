/* The operations of the whole-heap targets: the model's, the fake os's, and the life of a process. */
#pragma once

#include "fuzz/harness/subject.h"

/* A target's own codes run from this one up to FAKE_OS_FIRST_CODE. */
enum { SUBJECT_CODE_END = 228 };

/* The thread that carries an operation out: the high five bits of `shape` pick it. */
unsigned subject_thread_for(const struct fuzz_op *op);

/* Starts an operation, and pauses it after this many steps. With ALL_STEPS it runs to its end. */
void subject_step(const struct fuzz_op *op, size_t step_count);

/* Waits for all threads, and then runs `body` on the operation's thread, to its end. */
void subject_run_alone(const struct fuzz_op *op, void *(*body)(void *));

/* Makes the closing checks and frees everything. */
void subject_close(void);
