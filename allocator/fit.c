#include "allocator/fit.h"

#include "allocator/mistake.h"

static size_t bin_granules(unsigned bin) {
    return bin_bytes(bin) / FIT_GRANULE_BYTES;
}

static size_t whole_pages(size_t first, size_t end) {
    return extent_count(extent_inner((struct extent){first, end}, GRANULES_PER_PAGE)) / GRANULES_PER_PAGE;
}

/* The whole pages that `hole` has only thanks to its `part`. */
static size_t pages_owed_to(struct extent hole, struct extent part) {
    return whole_pages(hole.first, hole.end) - whole_pages(hole.first, part.first) -
           whole_pages(part.end, hole.end);
}

static void remove_from_hole(struct fit *fit, struct arena *arena, struct extent hole, struct extent part) {
    extents_remove(&arena->holes, hole, part);
    size_t page_count = pages_owed_to(hole, part);
    arena->hole_page_count -= page_count;
    fit->hole_page_count -= page_count;
}

static void release_pages(struct fit *fit, struct arena *arena, struct extent hole) {
    struct extent inner = extent_inner(hole, GRANULES_PER_PAGE);
    remove_from_hole(fit, arena, hole, inner);
    buddy_give(fit->buddy,
               (struct pages){arena, inner.first / GRANULES_PER_PAGE, inner.end / GRANULES_PER_PAGE},
               PAGES_WRITTEN);
}

static void add_hole(struct fit *fit, struct arena *arena, struct extent part) {
    struct extent hole = extents_add(&arena->holes, part);
    size_t page_count = pages_owed_to(hole, part);
    arena->hole_page_count += page_count;
    fit->hole_page_count += page_count;
    if (extent_count(hole) >= FIT_HOLE_MAX_GRANULES)
        release_pages(fit, arena, hole);
}

static struct granules lowest_hole_with_key(const struct fit *fit, unsigned key) {
    const struct arena_group *group = &fit->buddy->group;
    struct arena *arena = group->arenas[sets_next(&group->by_hole, key, 0)];
    struct extent hole = extents_next(&arena->holes, key, 0);
    return (struct granules){arena, hole.first, hole.end};
}

/* The lowest member under any of the keys. */
static size_t lowest_member(const struct sets *sets, uint64_t keys) {
    size_t lowest = NOT_FOUND;
    for (keys &= sets->keys; keys; keys &= keys - 1)
        lowest = min_size(lowest, sets_next(sets, lowest_bit(keys), 0));
    return lowest;
}

static struct granules lowest_hole(const struct fit *fit, uint64_t keys) {
    const struct arena_group *group = &fit->buddy->group;
    struct arena *arena = group->arenas[lowest_member(&group->by_hole, keys)];
    const struct index *index = &arena->holes.index;
    size_t cell = lowest_member(&index->groups, keys) * INDEX_GROUP_UNITS;
    while (!(keys & bit_of(index->keys[cell])))
        cell++;
    struct extent hole = extents_next(&arena->holes, index->keys[cell], cell << hole_shape.key_shift);
    return (struct granules){arena, hole.first, hole.end};
}

static struct granules choose_hole(const struct fit *fit, uint64_t fitting_keys) {
    if (fit->policy == FIT_FIRST)
        return lowest_hole(fit, fitting_keys);
    return lowest_hole_with_key(fit, fit->policy == FIT_BEST ? lowest_bit(fitting_keys)
                                                             : floor_log2(fitting_keys));
}

void *fit_take(struct fit *fit, unsigned bin, unsigned lane) {
    size_t count = bin_granules(bin);
    uint64_t fitting_keys = fit->buddy->group.by_hole.keys & -bit_of(extents_key(hole_shape, count));
    struct granules from = fit->tails[lane];
    if (fitting_keys) {
        from = choose_hole(fit, fitting_keys);
        remove_from_hole(fit, from.arena, (struct extent){from.first, from.end},
                         (struct extent){from.first, from.first + count});
    } else if (from.end - from.first >= count) {
        fit->tails[lane].first += count;
    } else {
        return NULL;
    }
    arena_mark_block(from.arena, from.first * FIT_GRANULE_BYTES, bin);
    return from.arena->base + from.first * FIT_GRANULE_BYTES;
}

static void retire_tail(struct fit *fit, unsigned lane) {
    struct granules tail = fit->tails[lane];
    fit->tails[lane] = (struct granules){0};
    if (tail.first < tail.end)
        add_hole(fit, tail.arena, (struct extent){tail.first, tail.end});
}

/* Removes the hole that touches `position`, if there is one, and gives its extent. */
static struct extent absorb_hole(struct fit *fit, struct arena *arena, size_t position) {
    struct extent hole = extents_around(&arena->holes, position);
    if (extent_count(hole))
        remove_from_hole(fit, arena, hole, hole);
    return hole;
}

void fit_supply(struct fit *fit, unsigned lane, struct pages pages) {
    retire_tail(fit, lane);
    fit->tails[lane] =
        (struct granules){pages.arena, absorb_hole(fit, pages.arena, pages.first * GRANULES_PER_PAGE).first,
                          absorb_hole(fit, pages.arena, pages.end * GRANULES_PER_PAGE).end};
}

bool fit_give(struct fit *fit, struct arena *arena, void *block, unsigned bin) {
    size_t offset = arena_offset(arena, block), first = offset / FIT_GRANULE_BYTES;
    if (bin_of_start(arena->bins, arena->starts, offset) != bin)
        return false;
    arena_mark_block(arena, offset, BIN_NONE);
    add_hole(fit, arena, (struct extent){first, first + bin_granules(bin)});
    return true;
}

/* Takes `wanted` from the hole or the tail that starts where it does. */
static bool take_following(struct fit *fit, struct arena *arena, struct extent wanted) {
    struct extent hole = extents_around(&arena->holes, wanted.first);
    if (hole.end >= wanted.end) {
        remove_from_hole(fit, arena, hole, wanted);
        return true;
    }
    for (struct granules *tail = fit->tails; tail < fit->tails + LANE_COUNT; tail++)
        if (tail->arena == arena && tail->first == wanted.first && tail->end >= wanted.end) {
            tail->first = wanted.end;
            return true;
        }
    return false;
}

bool fit_resize(struct fit *fit, struct arena *arena, void *block, unsigned old_bin, unsigned new_bin) {
    size_t offset = arena_offset(arena, block), first = offset / FIT_GRANULE_BYTES;
    size_t old_end = first + bin_granules(old_bin), new_end = first + bin_granules(new_bin);
    if (new_end < old_end)
        add_hole(fit, arena, (struct extent){new_end, old_end});
    else if (!take_following(fit, arena, (struct extent){old_end, new_end}))
        return false;
    arena_mark_block(arena, offset, new_bin);
    return true;
}

bool fit_release_holes(struct fit *fit) {
    const struct arena_group *group = &fit->buddy->group;
    /* From the last arena, whose holes every policy is slowest to reuse. */
    for (size_t number = group->end_number; fit->hole_page_count && number--;) {
        struct arena *arena = group->arenas[number];
        if (!arena || !arena->hole_page_count)
            continue;
        for (size_t first = 0; arena->hole_page_count; first += GRANULES_PER_PAGE)
            if ((uint32_t)(arena->holes.bits[first / 64] >> first % 64) == UINT32_MAX)
                release_pages(fit, arena, extents_around(&arena->holes, first));
        return true;
    }
    return false;
}

void fit_release_tails(struct fit *fit) {
    for (unsigned lane = 0; lane < LANE_COUNT; lane++)
        retire_tail(fit, lane);
}

/* The end of the block, hole or tail that starts at `first`, or `first` itself if none does. */
static size_t end_of_piece(const struct fit *fit, const struct arena *arena, size_t first) {
    unsigned bin = bin_of_start(arena->bins, arena->starts, first * FIT_GRANULE_BYTES);
    if (bin >= FIRST_FIT_BIN && bin < FIRST_PAGE_BIN)
        return first + bin_granules(bin);
    for (const struct granules *tail = fit->tails; tail < fit->tails + LANE_COUNT; tail++)
        if (tail->arena == arena && tail->first == first && tail->end > first)
            return tail->end;
    return bitmap_run_end(arena->holes.bits, first, arena->holes.unit_count, true);
}

static const char *check_arena(const struct fit *fit, const struct arena *arena) {
    size_t limit = arena->holes.unit_count, hole_granule_count = 0, hole_page_count = 0;
    for (size_t first = arena->first_page * GRANULES_PER_PAGE, end; first < limit; first = end) {
        end = end_of_piece(fit, arena, first);
        if (end == first) {
            CHECK_THAT(first % GRANULES_PER_PAGE == 0, "fit: blocks, holes and tails fill whole pages");
            end += GRANULES_PER_PAGE;
            continue;
        }
        size_t end_page = pages_for(end * FIT_GRANULE_BYTES);
        CHECK_THAT(end <= limit && bitmap_count(arena->free_pages, first / GRANULES_PER_PAGE, end_page) == 0,
                   "fit: its pages are not free");
        if (bitmap_test(arena->holes.bits, first)) {
            CHECK_THAT(bin_of_start(arena->bins, arena->starts, first * FIT_GRANULE_BYTES) == BIN_NONE,
                       "fit: no block starts in a hole");
            CHECK_THAT(end - first < FIT_HOLE_MAX_GRANULES, "fit: long holes go back to the buddy");
            hole_granule_count += end - first;
            hole_page_count += whole_pages(first, end);
        }
    }
    CHECK_THAT(hole_granule_count == bitmap_count(arena->holes.bits, 0, limit), "fit: holes overlap nothing");
    CHECK_THAT(hole_page_count == arena->hole_page_count, "fit: an arena counts the pages in its holes");
    return extents_check(&arena->holes);
}

const char *fit_check(const struct fit *fit) {
    size_t hole_page_count = 0;
    FOR_EACH_ARENA(&fit->buddy->group, arena) {
        CHECK_PART(check_arena(fit, arena));
        hole_page_count += arena->hole_page_count;
    }
    CHECK_THAT(hole_page_count == fit->hole_page_count, "fit: the pages in holes add up");
    return NULL;
}
