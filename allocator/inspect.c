#include "allocator/inspect.h"

#include "allocator/mistake.h"

bool page_walk(const struct arena *arena, size_t page, block_visitor *visit, void *context) {
    for (size_t cell = page * CELLS_PER_PAGE; cell < (page + 1) * CELLS_PER_PAGE; cell++)
        for (uint64_t starts = PEEK(arena->starts[cell]); starts; starts &= starts - 1) {
            size_t offset = cell * CELL_BYTES + lowest_bit(starts) * MIN_ALIGNMENT;
            if (!visit(arena->base + offset, arena_block_bytes(arena, offset, PEEK(arena->bins[cell])),
                       context))
                return false;
        }
    bool is_slab =
        PEEK(arena->bins[page * CELLS_PER_PAGE]) - FIRST_SLAB_BIN + 0U < FIRST_FIT_BIN - FIRST_SLAB_BIN;
    for (size_t entry = 0; is_slab && arena->descriptors[page].slab.lodger_count && entry < LODGERS_PER_PAGE;
         entry++) {
        unsigned lodger = PEEK(arena->lodgers[page][entry]);
        if (lodger &&
            !visit(page_address(arena, page) + lodger_offset(lodger), bin_bytes(lodger_bin(lodger)), context))
            return false;
    }
    return true;
}

bool zone_walk(struct zone *zone, block_visitor *visit, void *context) {
    FOR_EACH_ARENA(&zone->buddy.group, arena) {
        for (size_t page = arena->first_page;
             (page = bitmap_run_end(arena->free_pages, page, arena->end_page, true)) < arena->end_page;
             page++)
            if (!page_walk(arena, page, visit, context))
                return false;
    }
    return true;
}

struct enclosure {
    uintptr_t address;
    size_t size_bytes;
};

static bool note_if_enclosing(void *block, size_t size_bytes, void *context) {
    struct enclosure *enclosure = context;
    if (enclosure->address - (uintptr_t)block < size_bytes)
        enclosure->size_bytes = size_bytes;
    return !enclosure->size_bytes;
}

size_t arena_enclosing_bytes(const struct arena *arena, const void *address) {
    struct enclosure enclosure = {(uintptr_t)address, 0};
    size_t page = arena_offset(arena, address) / PAGE_BYTES;
    while (page >= arena->first_page && !bitmap_test(arena->free_pages, page) &&
           page_walk(arena, page, note_if_enclosing, &enclosure))
        page--;
    return enclosure.size_bytes;
}

static bool add_size(void *block, size_t size_bytes, void *context) {
    (void)block;
    *(size_t *)context += size_bytes;
    return true;
}

static const char *check_free_rows(const struct arena *arena) {
    for (size_t page = arena->first_page; page < arena->end_page; page++) {
        if (!bitmap_test(arena->free_pages, page))
            continue;
        uint64_t contents = arena->descriptors[page].run_page_count;
        for (size_t cell = page * CELLS_PER_PAGE; cell < (page + 1) * CELLS_PER_PAGE; cell++)
            contents |= PEEK(arena->bins[cell]) | PEEK(arena->starts[cell]);
        CHECK_THAT(!contents, "zone: a free page has nothing in the tables");
    }
    return NULL;
}

/* Pages in use are in a slab, a reserve, a run or the fit tier; none is lost between them. */
static const char *check_sums(struct zone *zone) REQUIRES(zone->lock) {
    size_t walked_bytes = 0, out_bytes = zone->run_page_count * PAGE_BYTES;
    size_t used_bytes = (zone->run_page_count + zone->internal_page_count) * PAGE_BYTES;
    zone_walk(zone, add_size, &walked_bytes);
    for (unsigned bin = FIRST_SLAB_BIN; bin < BIN_RUN; bin++) {
        out_bytes += zone->out_counts[bin] * bin_bytes(bin);
        used_bytes += bin < FIRST_FIT_BIN ? zone->slabs.page_counts[bin] * PAGE_BYTES
                                          : zone->out_counts[bin] * bin_bytes(bin);
    }
    for (unsigned lane = 0; lane < LANE_COUNT; lane++)
        used_bytes += pages_count(zone->slabs.reserves[lane]) * PAGE_BYTES +
                      (zone->fit.tails[lane].end - zone->fit.tails[lane].first) * FIT_GRANULE_BYTES;
    FOR_EACH_ARENA(&zone->buddy.group, arena) {
        used_bytes += bitmap_count(arena->holes.bits, 0, arena->holes.unit_count) * FIT_GRANULE_BYTES;
    }
    CHECK_THAT(walked_bytes == out_bytes, "zone: the blocks that are out add up");
    CHECK_THAT(used_bytes + zone->allowance.purging_page_count * PAGE_BYTES ==
                   zone->buddy.used_page_count * PAGE_BYTES,
               "zone: every page in use belongs to a tier");
    return NULL;
}

const char *zone_check(struct zone *zone) {
    CHECK_PART(buddy_check(&zone->buddy));
    CHECK_PART(slabs_check(&zone->slabs));
    CHECK_PART(fit_check(&zone->fit));
    FOR_EACH_ARENA(&zone->buddy.group, arena) {
        CHECK_THAT(arena->zone == zone, "zone: its arenas know it");
        CHECK_PART(check_free_rows(arena));
    }
    return check_sums(zone);
}
