#include "fuzz/harness/report.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

bool fuzz_tracing;
uint64_t fuzz_call_count;

static _Thread_local const char *current_operation = "setup";

static bool switched_on(const char *variable) {
    const char *value = getenv(variable);
    return value != NULL && value[0] != '\0' && strcmp(value, "0") != 0;
}

static void print_rate(void) {
    double seconds = (double)clock() / CLOCKS_PER_SEC;
    (void)fprintf(stderr, "%llu calls in %.1f s of CPU time: %.0f a second\n",
                  (unsigned long long)fuzz_call_count, seconds, (double)fuzz_call_count / seconds);
}

__attribute__((constructor)) static void read_environment(void) {
    fuzz_tracing = switched_on("FUZZ_TRACE");
    if (switched_on("FUZZ_RATE")) {
        (void)atexit(print_rate);
    }
}

__attribute__((format(printf, 2, 0))) static void print_line(const char *prefix, const char *format,
                                                             va_list arguments) {
    char line[512];
    (void)vsnprintf(line, sizeof line, format, arguments);
    (void)fprintf(stderr, "%s%s\n", prefix, line);
}

void fuzz_trace_line(const char *format, ...) {
    int saved_errno = errno;
    va_list arguments;
    va_start(arguments, format);
    print_line("| ", format, arguments);
    va_end(arguments);
    errno = saved_errno;
}

const char *fuzz_begin(const char *operation) {
    const char *last = current_operation;
    current_operation = operation;
    return last;
}

void fuzz_fail(const char *check, const char *format, ...) {
    (void)fprintf(stderr, "FINDING: %s in %s\n", check, current_operation);
    va_list arguments;
    va_start(arguments, format);
    print_line("  ", format, arguments);
    va_end(arguments);
    abort();
}

void fuzz_require_sound(const char *broken_invariant) {
    FUZZ_CHECK(broken_invariant == NULL, broken_invariant, "this invariant is broken");
}
