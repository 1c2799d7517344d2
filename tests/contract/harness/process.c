#include "tests/contract/harness/process.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "tests/contract/harness/scenario.h"

enum { HANG_MILLISECONDS = 20000 };

pthread_t start_thread(void *(*body)(void *), void *argument) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    /* Small, so that stacks weigh little against a limit on address space. */
    pthread_attr_setstacksize(&attributes, 256 * KIB);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, &attributes, body, argument) == 0);
    pthread_attr_destroy(&attributes);
    return thread;
}

void *join_thread(pthread_t thread) {
    void *result;
    REQUIRE(pthread_join(thread, &result) == 0);
    return result;
}

void *run_in_thread(void *(*body)(void *), void *argument) {
    return join_thread(start_thread(body, argument));
}

struct job {
    void *(*body)(void *);
    void *argument;
    sem_t done;
};

static void *run_and_stay(void *argument) {
    struct job *job = argument;
    job->body(job->argument);
    sem_post(&job->done);
    while (pause() < 0)
        continue;
    return NULL;
}

void run_in_thread_that_stays(void *(*body)(void *), void *argument) {
    struct job job = {.body = body, .argument = argument};
    sem_init(&job.done, false, 0);
    start_thread(run_and_stay, &job);
    REQUIRE(sem_wait(&job.done) == 0);
}

void require_success(pid_t child) {
    REQUIRE(child > 0);
    int status = 0;
    for (long waited = 0; waitpid(child, &status, WNOHANG) != child; waited++) {
        if (waited == HANG_MILLISECONDS) {
            kill(child, SIGKILL);
            fail_at(__FILE__, __LINE__, "a child hangs");
        }
        sleep_milliseconds(1);
    }
    REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == 0);
}

void run_in_fork(void (*body)(void)) {
    pid_t child = fork();
    if (child == 0) {
        body();
        _exit(0);
    }
    require_success(child);
}

void sleep_milliseconds(long milliseconds) {
    struct timespec length = {.tv_sec = milliseconds / 1000, .tv_nsec = milliseconds % 1000 * 1000000};
    REQUIRE(nanosleep(&length, NULL) == 0);
}

/* The text lasts until the next call. */
static char *read_file(const char *path) {
    static char text[4 * MIB];
    int file = open(path, O_RDONLY | O_CLOEXEC);
    REQUIRE(file >= 0);
    size_t length = 0;
    for (ssize_t got; (got = read(file, text + length, sizeof text - length)) > 0;)
        length += (size_t)got;
    close(file);
    REQUIRE_BELOW(length, sizeof text);
    text[length] = '\0';
    return text;
}

static size_t status_field(const char *name) {
    const char *field = strstr(read_file("/proc/self/status"), name);
    REQUIRE(field);
    return strtoul(field + strlen(name), NULL, 10);
}

size_t resident_bytes(void) {
    return status_field("VmRSS:") * KIB;
}

size_t peak_resident_bytes(void) {
    return status_field("VmHWM:") * KIB;
}

size_t mapped_bytes(void) {
    return status_field("VmSize:") * KIB;
}

size_t thread_count(void) {
    return status_field("Threads:");
}

size_t mapping_count(void) {
    size_t count = 0;
    for (const char *text = read_file("/proc/self/maps"); *text; text++)
        count += *text == '\n';
    return count;
}

void require_burst_returned(size_t baseline_bytes, size_t burst_bytes) {
    size_t bound_bytes = baseline_bytes + (burst_bytes / 4 > 32 * MIB ? burst_bytes / 4 : 32 * MIB);
    /* Short sleeps, which a loaded machine stretches just as it delays the allocator. */
    for (int slept = 0; slept < 3000 && resident_bytes() >= bound_bytes; slept += 10)
        sleep_milliseconds(10);
    REQUIRE_BELOW(resident_bytes(), bound_bytes);
}
