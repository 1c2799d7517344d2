/* The profiler's books: which blocks are samples, and how much each call stack has allocated.
 *
 * Samples are points on the line of all bytes that a thread requests, an interval apart on average. A block
 * stands for one interval for each point in it, so every sum is an unbiased estimate. A block that no gap
 * could miss stands for itself. The tables are mapped from the os, and nothing here allocates.
 *
 * Invariants, all verified by profiler_check():
 *  - Each sample is found from its address.
 *  - The samples, the stacks and the profiler agree on how much is live, and that is at most the peak.
 */
#pragma once

#include "allocator/lock.h"

enum {
    STACK_MAX_DEPTH = 64,
    STACKS_PER_CHUNK = 256,
    STACK_MAX_CHUNKS = 256,
    STACK_MAX_COUNT = STACKS_PER_CHUNK * STACK_MAX_CHUNKS,
    /* A sample stands for a number of blocks that need not be whole. */
    BLOCK_FRACTIONS = 256,
};

struct tally {
    uint64_t block_fractions, bytes;
};

struct tallies {
    struct tally live, ever;
    /* `live` as it was at that peak. It is noted only before `live` changes, so a new peak costs nothing. */
    struct tally at_peak;
    uint64_t peak_number;
};

struct call_stack {
    size_t depth;
    const void *frames[STACK_MAX_DEPTH]; /* Return addresses, innermost first. */
};

struct stack_record {
    struct tallies tallies;
    struct stack_record *next_in_bucket;
    struct call_stack stack;
};

struct sample {
    const void *block;
    struct stack_record *record;
    struct tally weight;
    unsigned bin; /* That the block would have had, were it not a sample. */
};

struct profiler {
    struct lock lock; /* Guards the rest. No other is taken while it is held. */
    struct tallies tallies;
    uint64_t peak_bytes, peak_number;
    struct sample *samples; /* Open addressing; NULL until profiler_init(). */
    size_t sample_count, sample_capacity;
    struct stack_record **buckets;
    size_t stack_count;
    struct stack_record
        *chunks[STACK_MAX_CHUNKS]; /* Records never move, so another process can follow them. */
};

/* `profiler` must be zero, but for its lock. */
bool profiler_init(struct profiler *profiler);
void profiler_destroy(struct profiler *profiler);

/* Counts a request off a thread's countdown, which starts at 0. Gives the bytes that the block stands for, or
 * 0. `seed` should differ from call to call. */
size_t profiler_count_down(ptrdiff_t *countdown_bytes, size_t size_bytes, size_t interval_bytes,
                           uint64_t seed);

/* Makes a sample of `size_bytes` that stands for `weight_bytes`, and adds it. When the table of stacks is
 * nearly full, new ones are cut to their innermost frame, and at last share one record. False if memory is
 * short. */
bool profiler_add(struct profiler *profiler, const void *block, unsigned bin, size_t size_bytes,
                  size_t weight_bytes, const struct call_stack *stack) REQUIRES(profiler->lock);
/* NULL if the block is no sample. */
struct sample *profiler_find(const struct profiler *profiler, const void *block) REQUIRES(profiler->lock);
void profiler_remove(struct profiler *profiler, struct sample *sample) REQUIRES(profiler->lock);
/* Undoes profiler_remove(), given a copy of the sample. */
bool profiler_restore(struct profiler *profiler, const struct sample *sample) REQUIRES(profiler->lock);

INLINE struct tally tally_at_peak(const struct tallies *tallies, uint64_t peak_number) {
    return tallies->peak_number == peak_number ? tallies->at_peak : tallies->live;
}

const char *profiler_check(struct profiler *profiler) REQUIRES(profiler->lock);
