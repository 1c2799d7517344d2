/* The buddy system against a model that has one state for each page. */
#include <string.h>

#include "fuzz/harness/ground.h"
#include "fuzz/harness/report.h"
#include "fuzz/harness/target.h"

/* The first three are free. */
enum state { CLEAN = PAGES_CLEAN, RESIDENT = PAGES_RESIDENT, WRITTEN = PAGES_WRITTEN, USED, ABSENT };

enum {
    DIRTY_STATES = 1 << RESIDENT | 1 << WRITTEN,
    FREE_STATES = DIRTY_STATES | 1 << CLEAN,
};

static struct ground ground;
static struct buddy *const buddy = &ground.buddy;
static uint8_t states[GROUND_ARENA_COUNT][GROUND_MAX_PAGES + 1];

static size_t count_in(struct pages pages, unsigned wanted_states) {
    size_t count = 0;
    for (size_t page = pages.first; page < pages.end; page++)
        count += wanted_states >> states[pages.arena->number][page] & 1;
    return count;
}

static void set_state(struct pages pages, enum state state) {
    memset(&states[pages.arena->number][pages.first], state, pages_count(pages));
}

static struct pages all_of(struct arena *arena) {
    return (struct pages){arena, arena->first_page, arena->end_page};
}

/* The first run in these states from `from` on, cut to `max_count`. */
static struct pages next_run(struct arena *arena, size_t from, unsigned wanted_states, size_t max_count) {
    const uint8_t *row = states[arena->number];
    struct pages run = {arena, from, from};
    while (run.first < arena->end_page && !(wanted_states >> row[run.first] & 1))
        run.first++;
    for (run.end = run.first; pages_count(run) < max_count && wanted_states >> row[run.end] & 1;)
        run.end++;
    return run;
}

static bool has_run(unsigned wanted_states, size_t count, size_t alignment_pages) {
    for (size_t i = 0; i < ground.arena_count; i++)
        for (struct pages run = {0};
             pages_count(run = next_run(ground.arenas[i], run.end, wanted_states, SIZE_MAX));)
            if (round_up(run.first, alignment_pages) + count <= run.end)
                return true;
    return false;
}

static size_t count_of(const struct fuzz_op *op) {
    return 1 + fuzz_size(op, op->shape & 8 ? GROUND_MAX_PAGES : 15);
}

static struct pages run_at(const struct fuzz_op *op, unsigned wanted_states) {
    struct arena *arena = ground.arenas[op->count % ground.arena_count];
    return next_run(arena, arena->end_page * op->slot / 256, wanted_states, count_of(op));
}

static void take(struct pages pages) {
    size_t clean_count = count_in(pages, 1 << CLEAN), footprint_bytes = ground.space.footprint_bytes;
    struct page_history history;
    FUZZ_TRACE("take pages %zu to %zu of arena %zu", pages.first, pages.end, pages.arena->number);
    FUZZ_CHECK(buddy_is_free(pages), "buddy-is-free", "it denies that they are free");
    if (!buddy_take(buddy, pages, &history)) {
        size_t most_bytes =
            clean_count * PAGE_BYTES + (pages_count(pages) / SECTION_PAGES + 2) * SECTION_TABLE_BYTES;
        FUZZ_CHECK(footprint_bytes + most_bytes > ground.space.limit_bytes, "needless-failure",
                   "%zu clean pages were refused", clean_count);
        return;
    }
    FUZZ_CHECK(ground.space.footprint_bytes <= max_size(footprint_bytes, ground.space.limit_bytes),
               "limit-passed", "the footprint rose to %zu", (size_t)ground.space.footprint_bytes);
    struct pages written = {pages.arena, history.written.first, history.written.end};
    FUZZ_CHECK(history.clean_count == clean_count && written.first >= pages.first &&
                   written.end <= pages.end &&
                   count_in(written, 1 << WRITTEN) == count_in(pages, 1 << WRITTEN),
               "page-history", "it says %zu clean, and written from %zu to %zu", history.clean_count,
               written.first, written.end);
    set_state(pages, USED);
}

static void run_find(void *unused, const struct fuzz_op *op) {
    (void)unused;
    static const char *const names[3] = {"dirty", "block", "anywhere"};
    static struct pages (*const searches[3])(const struct buddy *, struct page_request) = {
        buddy_find_dirty, buddy_find_block, buddy_find_anywhere};
    unsigned kind = op->variant % 3, wanted_states = kind ? FREE_STATES : DIRTY_STATES;
    size_t count = count_of(op), alignment = op->slot % 4 ? 1 : bit_of(op->slot / 4 % 10);
    struct page_request request = {count, count + (op->count % 2 ? op->count / 2 : 0), alignment};
    FUZZ_TRACE("find_%s(%zu to %zu pages, aligned to %zu)", names[kind], count, request.max_count, alignment);
    struct pages pages = searches[kind](buddy, request);
    if (!pages.arena) {
        /* The quick searches may pass over a run that barely fits. */
        size_t ample_count = kind == 2 ? count : 4 * (count + alignment);
        FUZZ_CHECK(!has_run(wanted_states, ample_count, alignment), "needless-failure",
                   "there is such a run");
        return;
    }
    FUZZ_CHECK(pages.end <= pages.arena->end_page && count_in(pages, wanted_states) == pages_count(pages) &&
                   pages_count(pages) >= count && pages_count(pages) <= request.max_count &&
                   pages.first % alignment == 0,
               "unsuitable-run", "it gave pages %zu to %zu", pages.first, pages.end);
    take(pages);
}

static void run_take(void *unused, const struct fuzz_op *op) {
    (void)unused;
    struct pages pages = run_at(op, FREE_STATES);
    if (pages_count(pages))
        take(pages);
}

static void give(struct pages pages, enum page_state state) {
    FUZZ_TRACE("give pages %zu to %zu of arena %zu in state %d", pages.first, pages.end, pages.arena->number,
               state);
    FUZZ_CHECK(!buddy_is_free(pages), "buddy-is-free", "it says that they are free");
    buddy_give(buddy, pages, state);
    set_state(pages, (enum state)state);
}

static void run_give(void *unused, const struct fuzz_op *op) {
    (void)unused;
    struct pages pages = run_at(op, 1 << USED);
    if (pages_count(pages))
        give(pages, op->variant % 4 ? PAGES_WRITTEN : PAGES_RESIDENT);
}

static void run_purge(void *unused, const struct fuzz_op *op) {
    (void)unused;
    struct pages pages = run_at(op, FREE_STATES);
    bool succeeds = op->variant % 4;
    if (!pages_count(pages))
        return;
    FUZZ_TRACE("purge pages %zu to %zu of arena %zu: %s", pages.first, pages.end, pages.arena->number,
               succeeds ? "done" : "refused");
    FUZZ_CHECK(buddy_take_to_purge(buddy, pages) == count_in(pages, DIRTY_STATES), "page-history",
               "it miscounts the dirty pages");
    buddy_give_purged(buddy, pages, succeeds);
    if (succeeds)
        set_state(pages, CLEAN);
}

static void run_limit(void *unused, const struct fuzz_op *op) {
    (void)unused;
    ground.space.limit_bytes = op->variant % 2 ? ground.space.footprint_bytes + fuzz_size(op, MIB) : SIZE_MAX;
    FUZZ_TRACE("set the limit to %zd", (size_t)ground.space.limit_bytes);
}

/* With full coalescing, the free blocks are the largest aligned ones that the free pages hold. */
static void count_blocks(struct pages run, size_t *block_counts) {
    while (run.first < run.end) {
        unsigned order = 0;
        while (run.first % (2U << order) == 0 && run.first + (2U << order) <= run.end)
            order++;
        block_counts[order]++;
        run.first += 1U << order;
    }
}

static void run_check(void *unused, const struct fuzz_op *op) {
    (void)unused, (void)op;
    size_t block_counts[ORDER_COUNT] = {0}, used_count = 0, dirty_count = 0;
    for (size_t i = 0; i < ground.arena_count; i++) {
        struct arena *arena = ground.arenas[i];
        used_count += count_in(all_of(arena), 1 << USED);
        dirty_count += count_in(all_of(arena), DIRTY_STATES);
        for (struct pages run = {0}; pages_count(run = next_run(arena, run.end, FREE_STATES, SIZE_MAX));)
            count_blocks(run, block_counts);
    }
    FUZZ_CHECK(memcmp(block_counts, buddy->free_block_counts, sizeof block_counts) == 0, "free-blocks",
               "they are not those that the free pages make");
    FUZZ_CHECK(used_count == buddy->used_page_count && dirty_count == buddy->dirty_page_count &&
                   ground.space.footprint_bytes ==
                       (used_count + dirty_count) * PAGE_BYTES + buddy->section_count * SECTION_TABLE_BYTES,
               "page-counts", "%zu pages are used and %zu dirty", used_count, dirty_count);
    fuzz_require_sound(buddy_check(buddy));
}

static const struct fuzz_operation operations[] = {
    {"find", 80, run_find},
    {"take", 32, run_take},
    {"give", 88, run_give},
    {"purge", 32, run_purge},
    {"limit", 4, run_limit},
    {"check", 4, run_check},
    {0},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct fuzz_input input = fuzz_open(data, size_bytes);
    ground_open(&ground, input.setup);
    memset(states, ABSENT, sizeof states);
    for (size_t i = 0; i < ground.arena_count; i++)
        set_state(all_of(ground.arenas[i]), CLEAN);
    for (struct fuzz_op op; fuzz_next(&input, &op);)
        fuzz_call_count += fuzz_dispatch(operations, 0, NULL, &op);
    fuzz_begin("close");
    run_check(NULL, NULL);
    for (size_t i = 0; i < ground.arena_count; i++)
        for (struct pages run; pages_count(run = next_run(ground.arenas[i], 0, 1 << USED, SIZE_MAX));)
            give(run, PAGES_WRITTEN);
    run_check(NULL, NULL);
    ground_close(&ground);
    return 0;
}
