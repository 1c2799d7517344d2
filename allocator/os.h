/* The operating system, as far as the allocator needs one.
 *
 * Every heap is given an os, so tests can supply one that fails, jumps in time or has other page sizes.
 * No call changes errno or is a cancellation point. Addresses and sizes are multiples of page_bytes.
 */
#pragma once

#include "allocator/base.h"

#define OS_FOREVER UINT64_MAX
#define HUGE_PAGE_BYTES (2 * MIB)

struct os {
    size_t page_bytes;
    unsigned cpu_count;

    /* Gives zeroed memory with huge pages off, at `hint` if that is free and not NULL; NULL on failure. */
    void *(*map)(struct os *os, void *hint, size_t size_bytes, size_t alignment);
    void (*unmap)(struct os *os, void *start, size_t size_bytes);
    /* Resizes a mapping without copying. It may move. On failure it is left whole, and NULL comes back. */
    void *(*remap)(struct os *os, void *start, size_t old_bytes, size_t new_bytes);
    /* On success the range is zero and not resident. On failure any part of it may be unchanged. */
    bool (*purge)(struct os *os, void *start, size_t size_bytes);
    /* False if there will be no huge pages there. Otherwise some of the range may be resident at once. */
    bool (*advise_huge_pages)(struct os *os, void *start, size_t size_bytes, bool wanted);
    /* For ranges of up to 2 MiB; 0 if the kernel will not say. */
    size_t (*resident_bytes)(struct os *os, void *start, size_t size_bytes);
    /* Whether the process's control group is near its memory limit. Slow. */
    bool (*memory_is_scarce)(struct os *os);

    uint64_t (*now_ns)(struct os *os);
    uint64_t (*random)(struct os *os);

    /* Sleeps while *word == expected, up to the timeout. May return early. */
    void (*wait)(struct os *os, atomic_uint *word, unsigned expected, uint64_t timeout_ns);
    void (*wake_one)(struct os *os, atomic_uint *word);
    /* Makes every other thread run a full memory barrier; false if that is not to be had. */
    bool (*fence_all_threads)(struct os *os);
    /* Starts a thread that takes no signals and gives its handle, or 0. Both calls may allocate and free. */
    uintptr_t (*spawn)(struct os *os, void *(*body)(void *), void *argument);
    void (*join)(struct os *os, uintptr_t handle);
    int (*thread_id)(struct os *os);
    bool (*thread_is_alive)(struct os *os, int thread_id);

    /* Writes one line, newline included, to stderr. */
    void (*warn)(struct os *os, const char *line);
    /* The same, and then aborts. Never returns. */
    void (*die)(struct os *os, const char *line);
};
