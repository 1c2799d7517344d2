#include "allocator/slab.h"

#include "allocator/mistake.h"

/* A slab's key is its bin, plus SLAB_KEY_SPARSE if it is sparse. */
enum { SLAB_KEY_EMPTY = 31, SLAB_KEY_SPARSE = 32, SLOTS_PER_PAGE_MAX = PAGE_BYTES / MIN_ALIGNMENT };

/* Each slab costs several cache misses, and one call should not pay for many. */
enum { TAKE_MAX_SLABS = 4 };

void slabs_init(struct slabs *slabs, struct buddy *buddy) {
    slabs->buddy = buddy;
    for (unsigned bin = FIRST_SLAB_BIN; bin < FIRST_FIT_BIN; bin++) {
        size_t slot_count = slots_per_slab(bin);
        for (size_t slot = 0; slot < slot_count; slot++)
            bitmap_set(slabs->slot_starts[bin], slot * bin_bytes(bin) / MIN_ALIGNMENT);
        slabs->sparse_limits[bin] = (uint8_t)min_size(LODGERS_PER_PAGE, slot_count / 4);
    }
}

static _Atomic uint64_t *starts_of(const struct arena *arena, size_t page) {
    return &arena->starts[page * CELLS_PER_PAGE];
}

static unsigned bin_of_page(const struct arena *arena, size_t page) {
    return PEEK(arena->bins[page * CELLS_PER_PAGE]);
}

static void set_bin(struct slabs *slabs, struct arena *arena, size_t page, unsigned bin) {
    slabs->page_counts[bin_of_page(arena, page)]--;
    slabs->page_counts[bin]++;
    for (size_t cell = page * CELLS_PER_PAGE; cell < (page + 1) * CELLS_PER_PAGE; cell++)
        atomic_store_explicit(&arena->bins[cell], (uint8_t)bin, memory_order_release); /* See bin_of_start. */
}

static void set_key(struct slabs *slabs, struct arena *arena, size_t page, unsigned key) {
    unsigned old_key = arena->slabs.keys[page];
    if (key == old_key)
        return;
    slabs->empty_count += (size_t)((key == SLAB_KEY_EMPTY) - (old_key == SLAB_KEY_EMPTY));
    slabs->sparse_count += (size_t)((key > SLAB_KEY_SPARSE) - (old_key > SLAB_KEY_SPARSE));
    index_set(&arena->slabs, page, key);
}

/* For a slab that may have a slot to give. */
static unsigned key_for(const struct slabs *slabs, const struct arena *arena, size_t page) {
    unsigned bin = bin_of_page(arena, page);
    size_t block_count =
        (size_t)arena->descriptors[page].slab.out_count + arena->descriptors[page].slab.lodger_count;
    if (block_count == 0)
        return SLAB_KEY_EMPTY;
    return block_count <= slabs->sparse_limits[bin] ? SLAB_KEY_SPARSE + bin : bin;
}

/* Drops the slots of `bin` that overlap a block of `block_bin` at `offset` in the page. */
static void exclude_overlap(uint64_t *slots, unsigned bin, size_t offset, unsigned block_bin) {
    bitmap_fill(slots, excess(offset + MIN_ALIGNMENT, bin_bytes(bin)) / MIN_ALIGNMENT,
                (offset + bin_bytes(block_bin)) / MIN_ALIGNMENT, false);
}

/* The slots of `bin` that no lodger is in the way of. */
INLINE void find_usable_slots(const struct slabs *slabs, const struct arena *arena, size_t page, unsigned bin,
                              uint64_t *slots) {
    for (size_t cell = 0; cell < CELLS_PER_PAGE; cell++)
        slots[cell] = slabs->slot_starts[bin][cell];
    for (size_t i = 0; UNLIKELY(arena->descriptors[page].slab.lodger_count) && i < LODGERS_PER_PAGE; i++) {
        unsigned lodger = PEEK(arena->lodgers[page][i]);
        if (lodger)
            exclude_overlap(slots, bin, lodger_offset(lodger), lodger_bin(lodger));
    }
}

static size_t take_from_page(struct slabs *slabs, struct arena *arena, size_t page, unsigned bin,
                             void **blocks, size_t wanted_count) {
    uint64_t slots[CELLS_PER_PAGE], left = 0;
    find_usable_slots(slabs, arena, page, bin, slots);
    _Atomic uint64_t *starts = starts_of(arena, page);
    size_t count = 0;
    for (size_t cell = 0; cell < CELLS_PER_PAGE; cell++) {
        char *cell_start = page_address(arena, page) + cell * CELL_BYTES;
        uint64_t out = PEEK(starts[cell]), rest = slots[cell] & ~out;
        for (; rest && count < wanted_count; rest &= rest - 1)
            blocks[count++] = cell_start + lowest_bit(rest) * MIN_ALIGNMENT;
        POKE(starts[cell], out | (slots[cell] & ~rest));
        left |= rest;
    }
    arena->descriptors[page].slab.out_count += (uint16_t)count;
    set_key(slabs, arena, page, left ? key_for(slabs, arena, page) : KEY_NONE);
    return count;
}

static struct pages first_with_key(const struct slabs *slabs, unsigned key) {
    const struct arena_group *group = &slabs->buddy->group;
    struct arena *arena = group->arenas[sets_next(&group->by_slab, key, 0)];
    size_t page = index_next(&arena->slabs, key, 0);
    return (struct pages){arena, page, page + 1};
}

/* Unlists the adjacent empty slabs from `first` on, up to `max_count`. */
static struct pages unlist_empty(struct slabs *slabs, struct arena *arena, size_t first, size_t max_count) {
    size_t end = first, limit = first + min_size(max_count, arena->end_page - first);
    for (; end < limit && arena->slabs.keys[end] == SLAB_KEY_EMPTY; end++)
        set_key(slabs, arena, end, KEY_NONE);
    return (struct pages){arena, first, end};
}

/* Empty slabs, or else pages of the lane's reserve. */
static struct pages take_empty(struct slabs *slabs, unsigned lane, size_t max_count) {
    if (slabs->empty_count) {
        struct pages lowest = first_with_key(slabs, SLAB_KEY_EMPTY);
        return unlist_empty(slabs, lowest.arena, lowest.first, max_count);
    }
    struct pages run = slabs->reserves[lane];
    run.end = slabs->reserves[lane].first += min_size(pages_count(run), max_count);
    return run;
}

static uint64_t own_keys(const struct slabs *slabs, unsigned bin) {
    return slabs->buddy->group.by_slab.keys & (bit_of(bin) | bit_of(SLAB_KEY_SPARSE + bin));
}

/* Fuller slabs first and low addresses next, so that the others drain. */
static struct pages choose_page(struct slabs *slabs, unsigned bin, unsigned lane) {
    if (own_keys(slabs, bin))
        return first_with_key(slabs, lowest_bit(own_keys(slabs, bin)));
    struct pages chosen = take_empty(slabs, lane, 1);
    if (!pages_count(chosen))
        return (struct pages){0};
    set_bin(slabs, chosen.arena, chosen.first, bin);
    return chosen;
}

size_t slabs_take(struct slabs *slabs, unsigned bin, unsigned lane, void **blocks, size_t wanted_count) {
    /* A lane takes whole slabs, because any lane may finish one that is part full. */
    size_t count = 0, enough_count = excess(wanted_count, lane ? slots_per_slab(bin) : 1);
    struct pages page;
    for (unsigned visited_count = 0; visited_count < TAKE_MAX_SLABS && count <= enough_count &&
                                     (page = choose_page(slabs, bin, lane)).arena;
         visited_count++)
        count += take_from_page(slabs, page.arena, page.first, bin, blocks + count, wanted_count - count);
    return count;
}

struct pages slabs_take_whole(struct slabs *slabs, unsigned bin, unsigned lane, size_t max_count) {
    if (own_keys(slabs, bin))
        return (struct pages){0};
    struct pages run = take_empty(slabs, lane, max_count);
    for (size_t page = run.first; page < run.end; page++) {
        set_bin(slabs, run.arena, page, bin);
        for (size_t cell = 0; cell < CELLS_PER_PAGE; cell++)
            POKE(starts_of(run.arena, page)[cell], slabs->slot_starts[bin][cell]);
        run.arena->descriptors[page].slab.out_count = (uint16_t)slots_per_slab(bin);
    }
    return run;
}

void slabs_supply(struct slabs *slabs, unsigned lane, struct pages pages) {
    slabs->reserves[lane] = pages;
}

static bool convert_page(struct slabs *slabs, struct arena *arena, size_t page, unsigned bin) {
    unsigned old_bin = bin_of_page(arena, page);
    _Atomic uint64_t *starts = starts_of(arena, page);
    uint64_t slots[CELLS_PER_PAGE], out[CELLS_PER_PAGE];
    for (size_t cell = 0; cell < CELLS_PER_PAGE; cell++)
        out[cell] = PEEK(starts[cell]);
    find_usable_slots(slabs, arena, page, bin, slots);
    for (size_t at = 0; (at = bitmap_run_end(out, at, SLOTS_PER_PAGE_MAX, false)) < SLOTS_PER_PAGE_MAX; at++)
        exclude_overlap(slots, bin, at * MIN_ALIGNMENT, old_bin);
    if (bitmap_run_end(slots, 0, SLOTS_PER_PAGE_MAX, false) == SLOTS_PER_PAGE_MAX)
        return false;

    /* Other threads may be freeing these blocks. They find each under its old bin, or else as a lodger. */
    size_t entry = 0;
    for (size_t at = 0; (at = bitmap_run_end(out, at, SLOTS_PER_PAGE_MAX, false)) < SLOTS_PER_PAGE_MAX;
         at++) {
        while (PEEK(arena->lodgers[page][entry]))
            entry++;
        POKE(arena->lodgers[page][entry], (uint16_t)(old_bin << 8 | at));
    }
    for (size_t cell = 0; cell < CELLS_PER_PAGE; cell++)
        atomic_store_explicit(&starts[cell], 0, memory_order_release); /* See bin_of_start. */
    set_bin(slabs, arena, page, bin);
    arena->descriptors[page].slab.lodger_count += arena->descriptors[page].slab.out_count;
    arena->descriptors[page].slab.out_count = 0;
    return true;
}

bool slabs_convert(struct slabs *slabs, unsigned bin) {
    for (uint64_t sparse_bins; (sparse_bins = slabs->buddy->group.by_slab.keys >> SLAB_KEY_SPARSE);) {
        unsigned old_bin = floor_log2(sparse_bins);
        struct pages page = first_with_key(slabs, SLAB_KEY_SPARSE + old_bin);
        bool converted = convert_page(slabs, page.arena, page.first, bin);
        /* Either way it no longer counts as sparse, so that no page is tried twice. */
        set_key(slabs, page.arena, page.first, converted ? bin : old_bin);
        if (converted)
            return true;
    }
    return false;
}

static size_t find_lodger(const struct arena *arena, size_t offset) {
    for (size_t entry = 0; entry < LODGERS_PER_PAGE; entry++) {
        unsigned lodger = PEEK(arena->lodgers[offset / PAGE_BYTES][entry]);
        if (lodger && lodger_offset(lodger) == offset % PAGE_BYTES)
            return entry;
    }
    return NOT_FOUND;
}

unsigned slab_lodger_bin(const struct arena *arena, size_t offset) {
    size_t entry = find_lodger(arena, offset);
    return entry == NOT_FOUND ? BIN_NONE : lodger_bin(PEEK(arena->lodgers[offset / PAGE_BYTES][entry]));
}

static bool evict_lodger(struct arena *arena, size_t offset) {
    size_t entry = find_lodger(arena, offset);
    if (entry == NOT_FOUND)
        return false;
    POKE(arena->lodgers[offset / PAGE_BYTES][entry], 0);
    arena->descriptors[offset / PAGE_BYTES].slab.lodger_count--;
    return true;
}

size_t slabs_give(struct slabs *slabs, struct arena *arena, void *const *blocks, size_t count) {
    _Atomic uint64_t *starts = arena->starts;
    size_t given = 0, offset = arena_offset(arena, blocks[0]);
    for (size_t page; given < count && (page = offset / PAGE_BYTES) < arena->end_page;) {
        /* Neighbours often die together, so a slab's count and key are brought up to date once for them all.
         */
        size_t given_before = given, slot_count = 0;
        do {
            uint64_t out = PEEK(starts[offset / CELL_BYTES]);
            if (LIKELY(out & start_bit(offset))) {
                POKE(starts[offset / CELL_BYTES], out ^ start_bit(offset));
                slot_count++;
            } else if (!evict_lodger(arena, offset)) {
                break;
            }
        } while (++given < count && (offset = arena_offset(arena, blocks[given])) / PAGE_BYTES == page);
        if (given == given_before)
            break;
        arena->descriptors[page].slab.out_count -= (uint16_t)slot_count;
        set_key(slabs, arena, page, key_for(slabs, arena, page));
    }
    return given;
}

bool slabs_release_empty(struct slabs *slabs) {
    if (!slabs->empty_count)
        return false;
    struct pages run = first_with_key(slabs, SLAB_KEY_EMPTY);
    struct arena *arena = run.arena;
    for (; run.first != NOT_FOUND; run.first = index_next(&arena->slabs, SLAB_KEY_EMPTY, run.end)) {
        run = unlist_empty(slabs, arena, run.first, SIZE_MAX);
        for (size_t page = run.first; page < run.end; page++)
            set_bin(slabs, arena, page, BIN_NONE);
        buddy_give(slabs->buddy, run, PAGES_WRITTEN);
    }
    return true;
}

void slabs_release_reserves(struct slabs *slabs) {
    for (unsigned lane = 0; lane < LANE_COUNT; lane++) {
        if (pages_count(slabs->reserves[lane]))
            buddy_give(slabs->buddy, slabs->reserves[lane], PAGES_WRITTEN);
        slabs->reserves[lane] = (struct pages){0};
    }
}

static const char *check_page(const struct slabs *slabs, const struct arena *arena, size_t page) {
    unsigned bin = bin_of_page(arena, page), key = arena->slabs.keys[page];
    CHECK_THAT(!bitmap_test(arena->free_pages, page), "slab: its page is not free");
    uint64_t slots[CELLS_PER_PAGE], left = 0;
    find_usable_slots(slabs, arena, page, bin, slots);
    size_t out_count = 0, lodger_count = 0;
    for (size_t cell = 0; cell < CELLS_PER_PAGE; cell++) {
        uint64_t out = PEEK(starts_of(arena, page)[cell]);
        CHECK_THAT(PEEK(arena->bins[page * CELLS_PER_PAGE + cell]) == bin,
                   "slab: all its cells have its bin");
        CHECK_THAT(!(out & ~slots[cell]), "slab: its blocks are on slots, and clear of lodgers");
        out_count += (size_t)__builtin_popcountll(out);
        left |= slots[cell] & ~out;
    }
    for (size_t entry = 0; entry < LODGERS_PER_PAGE; entry++)
        lodger_count += PEEK(arena->lodgers[page][entry]) != 0;
    CHECK_THAT(out_count == arena->descriptors[page].slab.out_count &&
                   lodger_count == arena->descriptors[page].slab.lodger_count,
               "slab: it counts its blocks");
    CHECK_THAT(key == key_for(slabs, arena, page) || (out_count + lodger_count && key == bin) ||
                   (key == KEY_NONE && !left),
               "slab: it is listed if it has a slot to give");
    return NULL;
}

const char *slabs_check(const struct slabs *slabs) {
    size_t page_counts[FIRST_FIT_BIN] = {0}, empty_count = 0, sparse_count = 0;
    FOR_EACH_ARENA(&slabs->buddy->group, arena) {
        for (size_t page = arena->first_page; page < arena->end_page; page++) {
            unsigned bin = bin_of_page(arena, page), key = arena->slabs.keys[page];
            if (bin == BIN_NONE || bin >= FIRST_FIT_BIN) {
                CHECK_THAT(key == KEY_NONE, "slab: only slabs are listed");
                continue;
            }
            CHECK_PART(check_page(slabs, arena, page));
            page_counts[bin]++;
            empty_count += key == SLAB_KEY_EMPTY;
            sparse_count += key > SLAB_KEY_SPARSE;
        }
        CHECK_PART(index_check(&arena->slabs));
    }
    for (unsigned bin = FIRST_SLAB_BIN; bin < FIRST_FIT_BIN; bin++)
        CHECK_THAT(page_counts[bin] == slabs->page_counts[bin], "slab: each bin's pages add up");
    CHECK_THAT(empty_count == slabs->empty_count && sparse_count == slabs->sparse_count,
               "slab: empty and sparse pages add up");
    return NULL;
}
