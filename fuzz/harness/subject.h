/* What the whole-heap targets test: one instance on a fake os, with threads, under the shadow model. */
#pragma once

#include "allocator/request.h"
#include "fuzz/harness/input.h"
#include "fuzz/harness/model.h"
#include "fuzz/harness/threads.h"

struct subject_thread {
    struct fuzz_op op; /* The one that it is carrying out. */
    struct cache *cache;
    bool is_ending;                          /* It has given its cache up, and gets no other. */
    size_t faults_at_call, refusals_at_call; /* The fake os's counts as its last request began. */
    size_t slack_bytes;                      /* The room that it may need beyond its size. */
};

struct subject {
    struct fake_os fake;
    struct instance instance;
    struct model model;
    struct subject_thread threads[PROGRAM_THREAD_COUNT];
    unsigned thread_count;
    bool is_concurrent;  /* Operations may overlap. */
    size_t memory_bytes; /* Not 0 if the heap lives in its caller's memory. */
    size_t limit_bytes;
    bool has_had_limit;
    size_t failure_count; /* Requests that gave NULL. */
    bool has_lost_blocks; /* A fork has cut some thread short. */
    bool ends_with_live_blocks;
    bool is_in_oom_handler;
};

/* There is one, as there is one set of threads. */
extern struct subject subject;

/* False, with nothing to close, if the setup record asks for a heap that cannot be made. */
bool subject_open(const uint8_t setup[static FUZZ_RECORD_BYTES], bool is_concurrent);

/* The rest are for a thread's job. */
struct subject_thread *subject_thread(void);
/* Gives the thread a cache first, if it is to have one. */
struct caller subject_caller(const char *call);
