/* Runs a function in a forked child, for tests of what ends or changes a whole process. */
#pragma once

#include <stdbool.h>

struct child_result {
    int signal;             /* that ended the child, or 0 */
    int exit_code;          /* -1 after a signal */
    char stderr_text[4096]; /* the start of it, NUL-terminated */
};

/* The child exits with 0 when `body` returns; SIGALRM ends it if it hangs. CUnit assertions in the child
 * do not reach the parent, so `body` reports failure through its exit code. */
struct child_result run_in_child(void (*body)(void *), void *argument);

/* Whether `body` ends in abort() with `message` on stderr. If not, prints what happened instead. */
bool aborts_with(void (*body)(void *), void *argument, const char *message);
