#include "tests/support/child.h"

#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HANG_SECONDS = 50 };

struct child_result run_in_child(void (*body)(void *), void *argument) {
    /* A file, unlike a pipe, never blocks the child and needs no grandchild to close it. */
    int capture = memfd_create("stderr", MFD_CLOEXEC);
    if (capture < 0)
        err(1, "memfd_create");
    pid_t child = fork();
    if (child < 0)
        err(1, "fork");
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        dup2(capture, STDERR_FILENO);
        alarm(HANG_SECONDS);
        body(argument);
        _exit(0);
    }
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        err(1, "waitpid");
    struct child_result result = {
        .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
        .exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1,
    };
    if (pread(capture, result.stderr_text, sizeof result.stderr_text - 1, 0) < 0)
        err(1, "pread");
    close(capture);
    return result;
}

bool aborts_with(void (*body)(void *), void *argument, const char *message) {
    struct child_result result = run_in_child(body, argument);
    if (result.signal == SIGABRT && strstr(result.stderr_text, message))
        return true;
    fprintf(stderr, "expected an abort with \"%s\", got signal %d, exit code %d and \"%s\"\n", message,
            result.signal, result.exit_code, result.stderr_text);
    return false;
}
