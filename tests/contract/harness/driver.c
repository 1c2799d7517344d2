/* Makes a CUnit test of each case in a scenario program. The environment says what to run:
 *
 *   SCENARIO_PROGRAM   the program
 *   SCENARIO_PRELOAD   its LD_PRELOAD, if any
 *   SCENARIO_EMULATOR  the qemu-user command that runs it, if it is for another processor
 */
#include <err.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/contract/harness/protocol.h"
#include "tests/support/test.h"

enum { MAX_CASES = 2000, MAX_EXPECTED_TEXTS = 16 };
/* Each may have a burst of 128 MiB resident. */
enum { MAX_SIDE_BY_SIDE = 4 };

struct scenario_case {
    struct test_case test;
    const char *options;
    bool sleepy;
    bool started;
    pthread_t waiter;
    struct child_result result;
};

static struct scenario_case cases[MAX_CASES];
static size_t case_count;

static void exec_program(const char *case_name) {
    const char *program = getenv("SCENARIO_PROGRAM");
    const char *preload = getenv("SCENARIO_PRELOAD");
    const char *emulator = getenv("SCENARIO_EMULATOR");
    if (!program)
        errx(1, "SCENARIO_PROGRAM is not set");
    if (emulator) {
        char setting[4096];
        snprintf(setting, sizeof setting, "LD_PRELOAD=%s", preload ? preload : "");
        execlp(emulator, emulator, "-E", setting, program, case_name, NULL);
    } else {
        setenv("LD_PRELOAD", preload ? preload : "", true);
        execl(program, program, case_name, NULL);
    }
    err(1, "cannot run %s", program);
}

static void exec_case(void *argument) {
    const struct scenario_case *self = argument;
    if (*self->options)
        setenv("BUDDYHEAP_OPTIONS", self->options, true);
    else
        unsetenv("BUDDYHEAP_OPTIONS");
    exec_program(self->test.name);
}

static void *wait_for_case(void *argument) {
    struct scenario_case *self = argument;
    self->result = run_in_child(exec_case, self);
    return NULL;
}

static void start(struct scenario_case *self) {
    if (!self->started && pthread_create(&self->waiter, NULL, wait_for_case, self) != 0)
        errx(1, "cannot start a thread");
    self->started = true;
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool did_as_announced(struct child_result result) {
    const char *expected[MAX_EXPECTED_TEXTS];
    size_t expected_count = 0;
    const char *message = "";
    size_t message_count = 0;
    bool should_abort = false;
    char *rest;
    for (char *line = strtok_r(result.stderr_text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (strcmp(line, EXPECT_ABORT) == 0) {
            should_abort = true;
        } else if (starts_with(line, EXPECT_MESSAGE) && expected_count < MAX_EXPECTED_TEXTS) {
            expected[expected_count++] = line + strlen(EXPECT_MESSAGE);
        } else if (!starts_with(line, "qemu: uncaught target signal")) {
            message = line;
            message_count++;
        }
    }
    for (size_t i = 0; i < expected_count; i++) {
        if (!strstr(message, expected[i]))
            return false;
    }
    return message_count == (expected_count > 0) &&
           (should_abort ? result.signal == SIGABRT : result.exit_code == 0);
}

static void run_current_case(void) {
    struct scenario_case *self = cases;
    while (strcmp(self->test.name, CU_get_current_test()->pName) != 0)
        self++;
    start(self);
    for (struct scenario_case *next = self;
         next < cases + case_count && next < self + MAX_SIDE_BY_SIDE && next->sleepy; next++)
        start(next);
    pthread_join(self->waiter, NULL);
    if (did_as_announced(self->result)) {
        CU_PASS("as announced");
        return;
    }
    printf("\n%s ended with signal %d, exit code %d:\n%s", self->test.name, self->result.signal,
           self->result.exit_code, self->result.stderr_text);
    CU_FAIL("not as announced");
}

static void exec_listing(void *file) {
    dup2(fileno(file), STDOUT_FILENO);
    exec_program(NULL);
}

__attribute__((constructor)) static void register_cases(void) {
    FILE *listing = fdopen(memfd_create("cases", MFD_CLOEXEC), "r");
    if (!listing)
        err(1, "memfd_create");
    struct child_result result = run_in_child(exec_listing, listing);
    if (result.exit_code != 0)
        errx(1, "listing the cases ended with signal %d: %s", result.signal, result.stderr_text);
    rewind(listing);
    static char text[MAX_CASES * 100];
    if (fread(text, 1, sizeof text, listing) == sizeof text)
        errx(1, "the list of cases is too long");
    fclose(listing);

    for (char *rest = text; rest && *rest; case_count++) {
        if (case_count == MAX_CASES)
            errx(1, "more than %d cases", MAX_CASES);
        struct scenario_case *self = &cases[case_count];
        self->test =
            (struct test_case){.suite = "scenarios", .name = strsep(&rest, "\t"), .run = run_current_case};
        self->sleepy = strcmp(strsep(&rest, "\t"), SLEEPY) == 0;
        self->options = strsep(&rest, "\n");
        test_register(&self->test);
    }
}
