#include "fuzz/harness/audit.h"

#include "allocator/observe/usage.h"
#include "fuzz/harness/report.h"
#include "fuzz/harness/subject.h"

/* What may be resident beyond the footprint: the head of each arena and zone, and the table of arenas. */
#define FIXED_BYTES_PER_MAPPING (48 * KIB)

#define CHECK_EQUAL(check, found, expected)                                                                  \
    FUZZ_CHECK((found) == (expected), check, #found " is %zu, not %zu", (size_t)(found), (size_t)(expected))

static struct usage read_usage(void) {
    struct usage usage;
    usage_read(&subject.instance, &usage);
    return usage;
}

static void check_statistics(const struct usage *usage) {
    const struct live_set *live = &subject.model.live;
    size_t live_count = usage->huge_count;
    for (unsigned bin = 0; bin < BIN_COUNT; bin++)
        live_count += usage->live_counts[bin];
    CHECK_EQUAL("statistics-live", usage->live_bytes, live->total_bytes);
    CHECK_EQUAL("statistics-live", live_count, live->count);
    FUZZ_CHECK(usage->failure_count >= subject.failure_count, "statistics-failures", "%zu of %zu are counted",
               usage->failure_count, subject.failure_count);
    CHECK_EQUAL("statistics-footprint", usage->footprint_bytes,
                PEEK(subject.instance.heap.space.footprint_bytes));
    if (subject.memory_bytes)
        return;
    CHECK_EQUAL("statistics-mapped", usage->mapped_bytes, subject.fake.mappings.total_bytes);
    FUZZ_CHECK(usage->peak_bytes >= usage->footprint_bytes, "statistics-peak", "%zu is below the present %zu",
               usage->peak_bytes, usage->footprint_bytes);
}

struct walk {
    size_t live_count, other_bytes;
};

static bool visit(void *block, size_t size_bytes, void *context) {
    struct walk *walk = context;
    const struct live_range *range = live_set_find(&subject.model.live, (uintptr_t)block, size_bytes);
    FUZZ_CHECK(!range || (range->start == (uintptr_t)block && range->end - range->start == size_bytes),
               "walk", "it has %zu bytes at %p, which overlap a different live block", size_bytes, block);
    walk->live_count += range != NULL;
    walk->other_bytes += range ? 0 : size_bytes;
    return true;
}

static bool stop_at_once(void *block, size_t size_bytes, void *visit_count) {
    (void)block, (void)size_bytes;
    ++*(size_t *)visit_count;
    return false;
}

static void check_walk(const struct usage *usage) {
    struct walk walk = {0};
    heap_walk(&subject.instance.heap, visit, &walk);
    CHECK_EQUAL("walk", walk.live_count, subject.model.live.count);
    CHECK_EQUAL("walk", walk.other_bytes, usage->cached_bytes);
    size_t visit_count = 0;
    bool went_on = heap_walk(&subject.instance.heap, stop_at_once, &visit_count);
    CHECK_EQUAL("walk", visit_count, !went_on);
}

static void check_resident(const struct usage *usage) {
    size_t resident_bytes = fake_os_resident_bytes(&subject.fake);
    size_t fixed_bytes = (subject.fake.mappings.count - usage->huge_count + 1) * FIXED_BYTES_PER_MAPPING;
    FUZZ_CHECK(resident_bytes <= usage->footprint_bytes + fixed_bytes, "resident-beyond-footprint",
               "%zu bytes are resident, with a footprint of %zu", resident_bytes, usage->footprint_bytes);
}

void audit_all(void) {
    FUZZ_TRACE("audit");
    fuzz_require_sound(instance_check(&subject.instance, subject.threads[0].cache));
    for (size_t i = 1; i < PROGRAM_THREAD_COUNT; i++)
        if (subject.threads[i].cache)
            fuzz_require_sound(cache_check(subject.threads[i].cache));
    if (subject.has_lost_blocks)
        return;
    struct usage usage = read_usage();
    check_statistics(&usage);
    check_walk(&usage);
    if (!subject.memory_bytes)
        check_resident(&usage);
}

void audit_trimmed(void) {
    struct usage usage = read_usage();
    CHECK_EQUAL("kept-after-trim", usage.cached_bytes, 0);
    /* A larger kernel page stays if any part of it is in use. */
    if (!subject.memory_bytes && subject.fake.os.page_bytes == PAGE_BYTES)
        CHECK_EQUAL("kept-after-trim", usage.dirty_bytes, 0);
}

void audit_rested(void) {
    if (subject.memory_bytes || subject.fake.os.page_bytes > PAGE_BYTES)
        return;
    struct usage usage = read_usage();
    FUZZ_CHECK(usage.dirty_bytes + usage.cached_bytes <= max_size(32 * MIB, usage.peak_bytes / 4),
               "kept-at-rest", "%zu bytes are dirty and %zu cached, after a peak of %zu", usage.dirty_bytes,
               usage.cached_bytes, usage.peak_bytes);
}

void audit_empty(void) {
    audit_all();
    /* The cache of a thread that died unannounced stays until it is reaped. */
    if (subject.has_lost_blocks || PEEK(subject.instance.caches.thread_count))
        return;
    struct usage usage = read_usage();
    CHECK_EQUAL("leak", usage.hole_bytes + usage.cached_bytes, 0);
    CHECK_EQUAL("leak", PEEK(subject.instance.heap.granted_bytes), 0);
    if (!subject.memory_bytes) {
        CHECK_EQUAL("leak", usage.footprint_bytes, 0);
        CHECK_EQUAL("leak", subject.fake.mappings.count, heap_zone_count(&subject.instance.heap));
    }
}

/* The longest stretch of the caller's memory, past the heap's tables, that has no live block. */
static size_t longest_gap_bytes(void) {
    const struct arena *arena = subject.instance.heap.space.only_arena;
    const struct live_set *live = &subject.model.live;
    uintptr_t from = (uintptr_t)page_address(arena, arena->first_page);
    size_t longest_bytes = 0;
    for (size_t i = 0; i < live->count; from = live->ranges[i++].end)
        longest_bytes = max_size(longest_bytes, live->ranges[i].start - from);
    return max_size(longest_bytes, (uintptr_t)page_address(arena, arena->end_page) - from);
}

bool audit_failure(size_t size_bytes) {
    const struct subject_thread *thread = subject_thread();
    bool was_refused = subject.fake.refusal_count != thread->refusals_at_call;
    if (subject.is_concurrent || subject.fake.fault_count != thread->faults_at_call)
        return was_refused || subject.memory_bytes || subject.has_had_limit;
    struct usage usage = read_usage();
    CHECK_EQUAL("failed-with-cached-blocks", usage.cached_bytes, 0);
    /* With room for rounding, and for the tables that describe the block. */
    size_t needed_bytes = size_bytes + size_bytes / 4 + 2 * subject.fake.os.page_bytes + 32 * KIB;
    /* Each cache takes a page, which may lie anywhere in a gap. */
    size_t piece_count = 1 + PEEK(subject.instance.caches.thread_count);
    return was_refused || usage.footprint_bytes + needed_bytes > subject.limit_bytes ||
           (subject.memory_bytes && longest_gap_bytes() / piece_count < needed_bytes + thread->slack_bytes);
}
