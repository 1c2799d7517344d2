/* An os for tests and fuzzers: any call can fail, time is made up, and pages are 4, 16 or 64 KiB.
 *
 * Its memory is real, and lies in one reservation where the same calls give the same offsets. What is not
 * mapped faults. A call that breaks the rules of os.h is a finding, and so is one that would purge or unmap a
 * live byte, or purge where huge pages are advised.
 *
 * It has no threads: spawn fails, and a wait only moves the clock. harness/threads.h supplies scheduled ones.
 * For real ones, copy those calls from os_linux; the other calls are thread-safe.
 */
#pragma once

#include <pthread.h>
#include <setjmp.h>

#include "allocator/os.h"
#include "fuzz/harness/live_set.h"

enum fake_call {
    FAKE_MAP = 1,
    FAKE_REMAP = 2,
    FAKE_PURGE = 4, /* Every other failure purges a part of the range. */
    FAKE_ADVISE = 8,
    FAKE_FENCE = 16,
    FAKE_SPAWN = 32,
    FAKE_ANY = 63,
};

/* Too big for a stack: make it static. */
struct fake_os {
    struct os os;

    /* Settings, which may change at any time. */
    _Atomic uint64_t now_ns;
    uint64_t clock_step_ns;     /* Passes with each reading of the clock. */
    size_t mapped_limit_bytes;  /* As RLIMIT_AS does. */
    size_t search_offset_bytes; /* New mappings lie this far into the reservation, or farther. */
    bool remap_always_moves;
    bool memory_is_scarce;
    bool memory_looks_dense; /* Whether os.resident_bytes says all or nothing. */
    int thread_id;
    uint64_t dead_threads;       /* A bit for each id, modulo 64. */
    const struct live_set *live; /* The program's blocks, or NULL. */

    /* What has happened. */
    struct live_set mappings; /* Its total_bytes is what is mapped now. */
    struct live_set huge_page_ranges;
    size_t call_count;    /* Those of enum fake_call. */
    size_t fault_count;   /* Those that were made to fail. */
    size_t refusal_count; /* Maps and remaps that failed, for any reason. */
    size_t purged_bytes;
    size_t warning_count;
    char last_line[256]; /* From warn or die. */

    pthread_mutex_t mutex;
    char *reservation, *base;
    size_t address_space_bytes;
    unsigned failing_calls;
    size_t passes_left, faults_left;
    jmp_buf *on_death;
};

/* With 4 GiB of address space and two processors. */
void fake_os_init(struct fake_os *fake, size_t page_bytes);
void fake_os_init_sized(struct fake_os *fake, size_t page_bytes, size_t address_space_bytes);
/* Frees whatever is still mapped. */
void fake_os_destroy(struct fake_os *fake);

/* Of the kinds in `calls`, lets `pass_count` pass and then fails `fault_count`, or with SIZE_MAX all. It
 * replaces the last such plan. To fail only the Nth call: fake_os_fail(fake, FAKE_ANY, n - 1, 1). */
void fake_os_fail(struct fake_os *fake, unsigned calls, size_t pass_count, size_t fault_count);
/* Counts a call and says whether it is to fail. For whoever replaces one of the os's functions. */
bool fake_os_next_fails(struct fake_os *fake, enum fake_call call);

/* The mapped 4 KiB pages that are resident and not all zero, whoever wrote to them. */
size_t fake_os_resident_bytes(struct fake_os *fake);

/* Runs `body`. If it dies, gives the line that it died with, and leaves its locks held. Otherwise NULL. */
const char *fake_os_catch(struct fake_os *fake, void (*body)(void *), void *argument);
