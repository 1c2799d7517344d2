/* Threads, children and the kernel's view of the process. Measuring never calls the allocator. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

pthread_t start_thread(void *(*body)(void *), void *argument);
void *join_thread(pthread_t thread);
void *run_in_thread(void *(*body)(void *), void *argument);

/* Runs `body` in a new thread, and returns once that has finished it and blocked for good. */
void run_in_thread_that_stays(void *(*body)(void *), void *argument);

/* A child that hangs is killed, whatever signals it blocks. */
void require_success(pid_t child);
void run_in_fork(void (*body)(void));

void sleep_milliseconds(long milliseconds);

size_t resident_bytes(void);
size_t peak_resident_bytes(void);
size_t mapped_bytes(void);
size_t mapping_count(void);
size_t thread_count(void);

/* Waits, for the 3 s that are promised, until a burst that has been freed is mostly not resident. */
void require_burst_returned(size_t baseline_bytes, size_t burst_bytes);
