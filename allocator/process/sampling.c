#include "allocator/process/sampling.h"

#include "allocator/process/profile_files.h"
#include "allocator/process/unwinder.h"

#include <string.h>

/* The peak's file is rewritten whenever the peak has risen by an eighth and by this many intervals. That
 * leaves a recent one if the process is killed, at a cost that grows with the logarithm of the heap. */
enum { PEAK_FILE_STEP_INTERVALS = 8 };

/* So near the limit, a sample's whole pages could make a request fail that would otherwise fit. */
#define LIMIT_MARGIN_BYTES (2 * BIN_MAX_BYTES)

struct profiler process_profiler;
atomic_bool sampling_has_started;

static atomic_size_t interval_bytes; /* 0 while off. */
static _Atomic uint64_t next_seed;
static struct profile_files files;
static char configured_prefix[OPTION_PATH_BYTES];

/* Guarded by the profiler's lock. */
static uint64_t peak_in_file_bytes;
/* The sample that was freed last waits here, tagged as it would be in a cache, so that a write to it is seen.
 */
static struct sample quarantined;

static _Noreturn void report(const struct caller *caller, enum mistake mistake, const struct sample *sample) {
    mistake_report(caller->instance->heap.space.os, mistake, caller->call, sample->block,
                   bin_bytes(sample->bin));
}

static void release_quarantined(const struct caller *caller, struct sample sample) {
    if (!sample.block)
        return;
    uint64_t secret = caller->instance->caches.secret;
    if (!free_block_is_tagged(sample.block, secret))
        report(caller, MISTAKE_WRITE_AFTER_FREE, &sample);
    free_list_pop((void *)sample.block, secret);
    request_free(caller, (void *)sample.block);
}

static struct sample swap_quarantined(struct sample sample) REQUIRES(process_profiler.lock) {
    struct sample old = quarantined;
    quarantined = sample;
    return old;
}

static size_t count_down(const struct caller *caller, size_t size_bytes) {
    if (!caller->cache)
        return 0;
    ptrdiff_t *countdown_bytes = &caller->cache->sample_countdown_bytes;
    size_t interval = PEEK(interval_bytes);
    if (!interval)
        *countdown_bytes = 0;
    else if (size_bytes < min_size((size_t)*countdown_bytes, interval))
        *countdown_bytes -= (ptrdiff_t)size_bytes;
    else
        return profiler_count_down(countdown_bytes, size_bytes, interval, next_seed++);
    return 0;
}

static COLD bool add_sample(const struct caller *caller, const void *block, unsigned bin, size_t size_bytes,
                            size_t weight_bytes) {
    struct call_stack stack;
    unwinder_capture(&stack, caller->site);
    lock_acquire(&process_profiler.lock);
    bool is_added = profiler_add(&process_profiler, block, bin, size_bytes, weight_bytes, &stack);
    bool is_file_due = process_profiler.peak_bytes - peak_in_file_bytes >
                       max_size(peak_in_file_bytes / 8, PEAK_FILE_STEP_INTERVALS * PEEK(interval_bytes));
    if (is_file_due)
        peak_in_file_bytes = process_profiler.peak_bytes;
    struct sample freed = swap_quarantined((struct sample){0});
    lock_release(&process_profiler.lock);
    release_quarantined(caller, freed);
    if (is_file_due)
        profile_files_write(&files, &process_profiler, BH_PROFILE_PEAK);
    return is_added;
}

static void *alloc_weighted(const struct caller *caller, struct request request, size_t weight_bytes) {
    if (!weight_bytes || request.size_bytes > PTRDIFF_MAX || request.alignment > PTRDIFF_MAX)
        return request_alloc(caller, request);
    unsigned bin = bin_for_aligned(request.size_bytes, request.alignment);
    if (bin == BIN_RUN) {
        void *block = request_alloc(caller, request);
        if (block)
            add_sample(caller, block, bin, request.size_bytes, weight_bytes);
        return block;
    }
    const struct space *space = &caller->instance->heap.space;
    struct request pages = {bin_bytes(bin), request.alignment, request.zeroed, .is_exact = true};
    void *block = excess(PEEK(space->limit_bytes), PEEK(space->footprint_bytes)) >= LIMIT_MARGIN_BYTES
                      ? request_alloc(caller, pages)
                      : NULL;
    if (block && add_sample(caller, block, bin, request.size_bytes, weight_bytes))
        return block;
    if (block)
        request_free(caller, block);
    return request_alloc(caller, request);
}

void *sampling_alloc(const struct caller *caller, struct request request) {
    return alloc_weighted(caller, request, count_down(caller, request.size_bytes));
}

/* Spares the blocks of ordinary bins the profiler's lock. */
static bool may_be_sample(const struct caller *caller, const void *block) {
    if (!sampling_may_hold(block))
        return false;
    size_t bin = caller->cache ? cache_find_bin(caller->cache, block) : BIN_NONE;
    return bin == BIN_NONE || bin == BIN_RUN;
}

/* Returns with the lock held. `if_freed` is the mistake of using a freed block in this call. */
static struct sample *lock_and_find(const struct caller *caller, const void *block, enum mistake if_freed)
    ACQUIRES(process_profiler.lock) {
    lock_acquire(&process_profiler.lock);
    if (block == quarantined.block) {
        struct sample freed = quarantined;
        lock_release(&process_profiler.lock);
        report(caller, if_freed, &freed);
    }
    return profiler_find(&process_profiler, block);
}

/* A copy of the block's sample. For any other block, `block` is NULL and `bin` is BIN_RUN. */
static struct sample look_up(const struct caller *caller, const void *block, enum mistake if_freed,
                             bool remove) {
    struct sample copy = {.bin = BIN_RUN};
    if (!may_be_sample(caller, block))
        return copy;
    struct sample *sample = lock_and_find(caller, block, if_freed);
    if (sample)
        copy = *sample;
    if (sample && remove)
        profiler_remove(&process_profiler, sample);
    lock_release(&process_profiler.lock);
    return copy;
}

void sampling_free(const struct caller *caller, void *block) {
    if (may_be_sample(caller, block)) {
        struct sample *sample = lock_and_find(caller, block, MISTAKE_DOUBLE_FREE), freed = {0};
        bool is_kept = sample && sample->bin != BIN_RUN;
        if (is_kept) {
            free_list_push(FREE_LIST_EMPTY, block, caller->instance->caches.secret);
            freed = swap_quarantined(*sample);
        }
        if (sample)
            profiler_remove(&process_profiler, sample);
        lock_release(&process_profiler.lock);
        release_quarantined(caller, freed);
        if (is_kept)
            return;
    }
    request_free(caller, block);
}

static bool has_bin(const struct sample *sample, size_t size_bytes, size_t alignment) {
    return size_bytes <= BIN_MAX_BYTES && alignment <= PAGE_BYTES && is_power_of_two(alignment) &&
           bin_for_aligned(size_bytes, alignment) == sample->bin;
}

void sampling_free_sized(const struct caller *caller, void *block, size_t size_bytes, size_t alignment) {
    struct sample sample = look_up(caller, block, MISTAKE_DOUBLE_FREE, false);
    if (sample.bin != BIN_RUN && has_bin(&sample, size_bytes, alignment ? alignment : MIN_ALIGNMENT)) {
        sampling_free(caller, block);
    } else if (sample.bin < FIRST_PAGE_BIN) {
        report(caller, MISTAKE_WRONG_SIZE, &sample);
    } else { /* The block is as large as it seems, so the usual check will do. */
        if (sample.block)
            look_up(caller, block, MISTAKE_DOUBLE_FREE, true);
        request_free_sized(caller, block, size_bytes, alignment);
    }
}

static size_t usable_size(const struct caller *caller, const void *block, const struct sample *sample) {
    return sample->bin == BIN_RUN ? request_usable_size(caller, block) : bin_bytes(sample->bin);
}

size_t sampling_usable_size(const struct caller *caller, const void *block) {
    struct sample sample = look_up(caller, block, MISTAKE_USE_AFTER_FREE, false);
    return usable_size(caller, block, &sample);
}

/* For where neither the old block nor the new one passes for a bin's, so a huge block is still not copied.
 * The old sample goes first, because its address may be reused at once. */
static void *realloc_as_usual(const struct caller *caller, void *block, size_t size_bytes, size_t old_bytes,
                              size_t weight_bytes) {
    struct sample old = look_up(caller, block, MISTAKE_USE_AFTER_FREE, true);
    void *moved = request_realloc(caller, block, size_bytes);
    bool is_unchanged = !moved || (moved == block && request_usable_size(caller, moved) == old_bytes);
    if (is_unchanged && old.block) {
        lock_acquire(&process_profiler.lock);
        profiler_restore(&process_profiler, &old);
        lock_release(&process_profiler.lock);
    } else if (!is_unchanged && weight_bytes) {
        add_sample(caller, moved, BIN_RUN, size_bytes, weight_bytes);
    }
    return moved;
}

/* It counts as a free and a new request, unless the block stays as it is. */
void *sampling_realloc(const struct caller *caller, void *block, size_t size_bytes) {
    size_t weight_bytes = count_down(caller, size_bytes);
    if (LIKELY(!weight_bytes && !may_be_sample(caller, block)))
        return request_realloc(caller, block, size_bytes);
    struct sample old = look_up(caller, block, MISTAKE_USE_AFTER_FREE, false);
    size_t old_bytes = usable_size(caller, block, &old);
    if (old.bin != BIN_RUN && has_bin(&old, size_bytes, MIN_ALIGNMENT))
        return block;
    if (old.bin == BIN_RUN && (!weight_bytes || size_bytes > BIN_MAX_BYTES))
        return realloc_as_usual(caller, block, size_bytes, old_bytes, weight_bytes);
    if (!old.block && request_good_size(caller->instance, size_bytes) == old_bytes)
        return request_realloc(caller, block, size_bytes);
    void *moved = alloc_weighted(
        caller, (struct request){.size_bytes = size_bytes, .alignment = MIN_ALIGNMENT}, weight_bytes);
    if (moved) {
        memcpy(moved, block, min_size(old_bytes, size_bytes));
        sampling_free(caller, block);
    } else if (size_bytes < old_bytes) { /* Shrinking never fails. */
        look_up(caller, block, MISTAKE_USE_AFTER_FREE, true);
        moved = request_realloc(caller, block, size_bytes);
    }
    return moved;
}

static bool start(struct os *os) {
    lock_init(&process_profiler.lock, os);
    lock_init(&files.lock, os);
    next_seed = os->random(os);
    if (!profiler_init(&process_profiler)) {
        os->warn(os, "buddyheap: no memory for the profiler\n");
        return false;
    }
    atomic_store_explicit(&sampling_has_started, true, memory_order_release);
    return true;
}

void sampling_configure(const struct caller *caller, const struct options *options) {
    if (!sampling_is_needed() && !(options->profile && start(caller->instance->heap.space.os)))
        return;
    /* A relative prefix keeps the meaning that it had when it was given. */
    if (strcmp(configured_prefix, options->profile_prefix) != 0) {
        memcpy(configured_prefix, options->profile_prefix, sizeof configured_prefix);
        profile_files_set_prefix(&files, configured_prefix);
    }
    POKE(interval_bytes, options->profile ? options->profile_interval_bytes : 0);
    caches_divert(&caller->instance->caches, options->profile);
    lock_acquire(&process_profiler.lock);
    struct sample freed = swap_quarantined((struct sample){0});
    lock_release(&process_profiler.lock);
    release_quarantined(caller, freed);
}

void sampling_before_fork(void) {
    if (!sampling_is_needed())
        return;
    lock_hold_for_fork(&files.lock);
    lock_hold_for_fork(&process_profiler.lock);
}

void sampling_after_fork(void) {
    if (!sampling_is_needed() || !PEEK(files.lock.forking_thread))
        return;
    lock_release_after_fork(&process_profiler.lock);
    lock_release_after_fork(&files.lock);
}

__attribute__((destructor)) static void write_at_exit(void) {
    if (!sampling_is_needed() || !PEEK(interval_bytes))
        return;
    profile_files_write(&files, &process_profiler, BH_PROFILE_NOW);
    profile_files_write(&files, &process_profiler, BH_PROFILE_PEAK);
}
