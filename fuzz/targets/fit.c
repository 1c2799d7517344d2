/* The fit tier against a plain list of holes, which is searched from end to end for the one that the policy
 * names. */
#include <string.h>

#include "allocator/fit.h"
#include "fuzz/harness/ground.h"
#include "fuzz/harness/report.h"
#include "fuzz/harness/target.h"

enum { CALL_BUDGET = 2048 };

static struct ground ground;
static struct fit fit;
static struct live_set blocks, holes;
static struct live_range tails[LANE_COUNT];
static size_t calls_left;

static size_t length_of(struct live_range range) {
    return range.end - range.start;
}

/* Takes the holes on either side out of the model, and gives the range with them. */
static struct live_range with_neighbours(struct live_range range) {
    const struct live_range *before = live_set_find(&holes, range.start - 1, 1);
    const struct live_range *after = live_set_find(&holes, range.end, 1);
    range = (struct live_range){before ? before->start : range.start, after ? after->end : range.end};
    live_set_subtract(&holes, range.start, length_of(range));
    return range;
}

/* When a hole's pages go back to the buddy is the tier's own affair, so the model only follows. */
static void drop_released_pages(struct live_range hole) {
    if (!ground_has_free_page(&ground, hole))
        return;
    for (uintptr_t page = round_up(hole.start, PAGE_BYTES); page + PAGE_BYTES <= hole.end; page += PAGE_BYTES)
        if (ground_has_free_page(&ground, (struct live_range){page, page + PAGE_BYTES}))
            live_set_subtract(&holes, page, PAGE_BYTES);
}

static void add_hole(struct live_range range) {
    if (!length_of(range))
        return;
    range = with_neighbours(range);
    live_set_add(&holes, range.start, length_of(range));
    drop_released_pages(range);
}

/* Lengths are compared by their leading four bits, which is eight steps to an octave. */
static size_t coarse_length(struct live_range hole) {
    size_t step = 1;
    while (length_of(hole) / step >= 16)
        step *= 2;
    return length_of(hole) / step * step;
}

static const struct live_range *hole_for(size_t size_bytes) {
    const struct live_range *chosen = NULL;
    for (const struct live_range *hole = holes.ranges; hole < holes.ranges + holes.count; hole++)
        if (length_of(*hole) >= size_bytes &&
            (!chosen || (fit.policy == FIT_BEST && coarse_length(*hole) < coarse_length(*chosen)) ||
             (fit.policy == FIT_WORST && coarse_length(*hole) > coarse_length(*chosen))))
            chosen = hole;
    return chosen;
}

static bool take(unsigned bin, unsigned lane) {
    size_t size_bytes = bin_bytes(bin);
    const struct live_range *hole = hole_for(size_bytes);
    uintptr_t expected = hole ? hole->start : length_of(tails[lane]) >= size_bytes ? tails[lane].start : 0;
    void *block = fit_take(&fit, bin, lane);
    FUZZ_TRACE("take %zu bytes in lane %u: %p", size_bytes, lane, block);
    FUZZ_CHECK((uintptr_t)block == expected, "wrong-hole", "policy %d names %p", fit.policy,
               (void *)expected);
    if (!block)
        return false;
    if (hole)
        live_set_subtract(&holes, expected, size_bytes);
    else
        tails[lane].start += size_bytes;
    live_set_add(&blocks, expected, size_bytes);
    return true;
}

static bool supply(unsigned lane, size_t min_count, size_t max_count) {
    struct pages pages = ground_take(&ground, min_count, max_count);
    if (!pages.arena)
        return false;
    struct live_range fresh = {(uintptr_t)page_address(pages.arena, pages.first),
                               (uintptr_t)page_address(pages.arena, pages.end)};
    FUZZ_TRACE("supply %zu bytes at %p", length_of(fresh), (void *)fresh.start);
    fit_supply(&fit, lane, pages);
    add_hole(tails[lane]);
    tails[lane] = with_neighbours(fresh);
    return true;
}

/* Mostly small, so that there are many holes to choose from. */
static unsigned bin_of(const struct fuzz_op *op) {
    return FIRST_FIT_BIN + op->multiple % (op->shape % 4 ? 16 : FIRST_PAGE_BIN - FIRST_FIT_BIN);
}

static bool may_call(void) {
    fuzz_call_count++;
    return calls_left && calls_left--;
}

static void run_take(void *unused, const struct fuzz_op *op) {
    (void)unused;
    unsigned bin = bin_of(op), lane = op->variant % LANE_COUNT;
    size_t page_count = pages_for(bin_bytes(bin));
    for (size_t left = op->nudge % 4 ? 1 : fuzz_count(op); left > 0 && may_call(); left--)
        if (!take(bin, lane) && !(supply(lane, page_count, page_count + op->scale % 48) && take(bin, lane)))
            break;
}

static void give(struct live_range block) {
    struct arena *arena = ground_arena_of(&ground, block.start);
    unsigned bin = bin_for(length_of(block));
    FUZZ_TRACE("give %p", (void *)block.start);
    FUZZ_CHECK(!ground_has_free_page(&ground, block), "live-page-freed", "one of the block's");
    FUZZ_CHECK(fit_give(&fit, arena, (void *)block.start, bin), "block-refused", "it is out");
    FUZZ_CHECK(!fit_give(&fit, arena, (void *)block.start, bin), "double-free-accepted", "it is not out");
    live_set_remove(&blocks, block.start);
    add_hole(block);
}

static void run_give(void *unused, const struct fuzz_op *op) {
    (void)unused;
    size_t rank = ground_rank(&blocks, op);
    for (size_t left = op->nudge % 4 ? 1 : fuzz_count(op); left > 0 && rank < blocks.count && may_call();
         left--) {
        give(blocks.ranges[rank]);
        rank += op->variant % 4;
    }
}

/* Takes a range from the start of a hole or a tail, if one has it. */
static bool take_range(struct live_range wanted) {
    const struct live_range *hole = live_set_find(&holes, wanted.start, 1);
    if (hole && hole->end >= wanted.end) {
        live_set_subtract(&holes, wanted.start, length_of(wanted));
        return true;
    }
    for (struct live_range *tail = tails; tail < tails + LANE_COUNT; tail++)
        if (tail->start == wanted.start && tail->end >= wanted.end) {
            tail->start = wanted.end;
            return true;
        }
    return false;
}

static void run_resize(void *unused, const struct fuzz_op *op) {
    (void)unused;
    if (!blocks.count || !may_call())
        return;
    struct live_range old = blocks.ranges[ground_rank(&blocks, op)];
    uintptr_t new_end = old.start + bin_bytes(bin_of(op));
    if (new_end == old.end)
        return;
    FUZZ_TRACE("resize %p to %zu bytes", (void *)old.start, bin_bytes(bin_of(op)));
    bool resized = fit_resize(&fit, ground_arena_of(&ground, old.start), (void *)old.start,
                              bin_for(length_of(old)), bin_of(op));
    FUZZ_CHECK(resized == (new_end < old.end || take_range((struct live_range){old.end, new_end})), "resize",
               "it gave %d", resized);
    if (!resized)
        return;
    live_set_remove(&blocks, old.start);
    live_set_add(&blocks, old.start, new_end - old.start);
    if (new_end < old.end)
        add_hole((struct live_range){new_end, old.end});
}

static void run_release_tails(void *unused, const struct fuzz_op *op) {
    (void)unused, (void)op;
    FUZZ_TRACE("release the tails");
    fit_release_tails(&fit);
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        add_hole(tails[lane]);
    memset(tails, 0, sizeof tails);
}

static void run_release_holes(void *unused, const struct fuzz_op *op) {
    (void)unused, (void)op;
    FUZZ_TRACE("release one arena's holes");
    fit_release_holes(&fit);
    for (size_t rank = holes.count; rank--;)
        drop_released_pages(holes.ranges[rank]);
}

static void run_policy(void *unused, const struct fuzz_op *op) {
    (void)unused;
    fit.policy = (enum fit_policy)(op->variant % 3);
    FUZZ_TRACE("policy %d", fit.policy);
}

static void run_check(void *unused, const struct fuzz_op *op) {
    (void)unused, (void)op;
    size_t used_bytes = blocks.total_bytes + holes.total_bytes;
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        used_bytes += length_of(tails[lane]);
    FUZZ_CHECK(used_bytes == ground.buddy.used_page_count * PAGE_BYTES, "page-counts",
               "the tier has %zu bytes", used_bytes);
    fuzz_require_sound(fit_check(&fit));
}

static const struct fuzz_operation operations[] = {
    {"take", 100, run_take},
    {"give", 88, run_give},
    {"resize", 32, run_resize},
    {"release-tails", 6, run_release_tails},
    {"release-holes", 6, run_release_holes},
    {"policy", 6, run_policy},
    {"check", 2, run_check},
    {0},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct fuzz_input input = fuzz_open(data, size_bytes);
    ground_open(&ground, input.setup);
    fit = (struct fit){.buddy = &ground.buddy, .policy = (enum fit_policy)(input.setup[3] % 3)};
    FUZZ_TRACE("policy %d", fit.policy);
    calls_left = CALL_BUDGET;
    for (struct fuzz_op op; fuzz_next(&input, &op);)
        fuzz_dispatch(operations, 0, NULL, &op);
    fuzz_begin("close");
    run_check(NULL, NULL);
    while (blocks.count)
        give(blocks.ranges[blocks.count - 1]);
    run_release_tails(NULL, NULL);
    for (size_t i = 0; i < ground.arena_count; i++)
        run_release_holes(NULL, NULL);
    ground_close(&ground);
    FUZZ_CHECK(!holes.count, "leak", "%zu holes outlive their pages", holes.count);
    return 0;
}
