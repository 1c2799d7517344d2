/* The operations of the whole-heap targets: the model's, the fake os's, and the life of a process. */
#pragma once

#include "fuzz/fake_os_ops.h"
#include "fuzz/harness/subject.h"

/* A target's own codes run from this one up to FAKE_OS_FIRST_CODE. */
enum { SUBJECT_CODE_END = 228 };

static inline bool subject_is_own_code(unsigned code) {
    return code >= SUBJECT_CODE_END && code < FAKE_OS_FIRST_CODE;
}

/* The thread that carries an operation out: the high five bits of `shape` pick it. */
unsigned subject_thread_for(const struct fuzz_op *op);

/* Starts an operation, and pauses it after this many steps. With ALL_STEPS it runs to its end. */
void subject_step(const struct fuzz_op *op, size_t step_count);

/* Waits for all threads, and then runs `body` on one, to its end. Its argument is the struct subject_thread.
 */
void subject_run_alone(unsigned thread, const struct fuzz_op *op, void *(*body)(void *));

/* Makes the closing checks and frees everything. */
void subject_close(void);
