#include "allocator/arena.h"

#include <string.h>

const struct extent_shape dirty_run_shape = {.key_shift = 0, .step_bits = 2, .min_count = 1};

/* The keys of holes step as the fit bins do, and a hole that no fit block could use has none. */
const struct extent_shape hole_shape = {
    .key_shift = 3, .step_bits = 3, .min_count = SLAB_MAX_BYTES / FIT_GRANULE_BYTES + 1};

/* The per-page tables, in their order in memory, with the bytes that each has for a page. */
#define PER_PAGE_TABLES(X)                                                                                   \
    X(bins, CELLS_PER_PAGE)                                                                                  \
    X(starts, CELLS_PER_PAGE * sizeof(uint64_t))                                                             \
    X(descriptors, sizeof(union page_descriptor))                                                            \
    X(holes.bits, GRANULES_PER_PAGE / 8)                                                                     \
    X(holes.index.keys, CELLS_PER_PAGE)                                                                      \
    X(slabs.keys, 1)                                                                                         \
    X(lodgers, LODGERS_PER_PAGE * sizeof(uint16_t))

static struct arena lay_out(char *base, size_t page_count, bool is_mapped) {
    struct arena arena = {.base = base, .end_page = page_count, .is_mapped = is_mapped};
    struct carver carver = {(uintptr_t)base + sizeof arena};
    arena.sections_in_use = bitmap_carve(&carver, page_count / SECTION_PAGES + 1);
    /* One more bit each, for the buddy of a last block, which lies past the end. */
    for (unsigned order = 0; order < ORDER_COUNT; order++)
        arena.free_area[order] = bitmap_carve(&carver, (page_count >> order) + 1);
    arena.free_pages = bitmap_carve(&carver, page_count);
    arena.written_pages = bitmap_carve(&carver, page_count);
    arena.dirty.bits = bitmap_carve(&carver, page_count);
    extents_carve(&arena.dirty, &carver, page_count, dirty_run_shape);
    index_carve(&arena.slabs, &carver, page_count);
    extents_carve(&arena.holes, &carver, page_count * GRANULES_PER_PAGE, hole_shape);

    size_t row_count = index_key_bytes(page_count), alignment = is_mapped ? PAGE_BYTES : sizeof(uint64_t);
    if (is_mapped)
        carver.next = (uintptr_t)base + ARENA_BINS_OFFSET;
#define CARVE_TABLE(table, row_bytes)                                                                        \
    arena.table = carve(&carver, row_count * (row_bytes), alignment);                                        \
    carver.next = max_size(carver.next, is_mapped ? (uintptr_t)base + ARENA_STARTS_OFFSET : 0);
    PER_PAGE_TABLES(CARVE_TABLE)
    arena.dirty.index.keys = carve(&carver, row_count, alignment);
    arena.first_page = pages_for(carver.next - (uintptr_t)base);
    return arena;
}

struct arena *arena_in_mapping(void *start, size_t size_bytes) {
    struct arena *arena = start;
    *arena = lay_out(start, size_bytes / PAGE_BYTES, true);
    return arena;
}

struct arena *arena_in_memory(void *start, size_t size_bytes) {
    struct arena layout = lay_out(start, size_bytes / PAGE_BYTES, false), *arena = start;
    if (layout.first_page >= layout.end_page)
        return NULL;
    memset(start, 0, layout.first_page * PAGE_BYTES);
    *arena = layout;
    return arena;
}

void arena_group_carve(struct arena_group *group, struct carver *carver, size_t capacity) {
    group->capacity = capacity;
    group->arenas = carve(carver, capacity * sizeof(struct arena *), sizeof(struct arena *));
    sets_carve(&group->by_order, carver, capacity);
    sets_carve(&group->by_dirty_run, carver, capacity);
    sets_carve(&group->by_slab, carver, capacity);
    sets_carve(&group->by_hole, carver, capacity);
}

void arena_group_add(struct arena_group *group, struct arena *arena) {
    size_t number = group->count == group->end_number ? group->count : 0;
    while (group->arenas[number])
        number++;
    group->arenas[number] = arena;
    group->end_number = max_size(group->end_number, number + 1);
    group->count++;
    arena->number = number;
    arena->dirty.index.arena_number = arena->slabs.arena_number = arena->holes.index.arena_number = number;
    arena->dirty.index.arenas = &group->by_dirty_run;
    arena->slabs.arenas = &group->by_slab;
    arena->holes.index.arenas = &group->by_hole;
}

void arena_group_remove(struct arena_group *group, struct arena *arena) {
    group->arenas[arena->number] = NULL;
    group->count--;
    while (group->end_number && !group->arenas[group->end_number - 1])
        group->end_number--;
}

static void purge_rows(struct os *os, uintptr_t table, size_t row_bytes, struct extent free_run,
                       struct extent purged) {
    uintptr_t first = max_size(round_up(table + free_run.first * row_bytes, os->page_bytes),
                               round_down(table + purged.first * row_bytes, os->page_bytes));
    uintptr_t end = min_size(round_down(table + free_run.end * row_bytes, os->page_bytes),
                             round_up(table + purged.end * row_bytes, os->page_bytes));
    if (first < end)
        os->purge(os, (void *)first, end - first);
}

void arena_purge_tables(struct arena *arena, struct os *os, struct extent free_run, struct extent purged) {
#define PURGE_TABLE(table, row_bytes) purge_rows(os, (uintptr_t)arena->table, row_bytes, free_run, purged);
    PER_PAGE_TABLES(PURGE_TABLE)
}

static bool is_zero(const char *start, size_t size_bytes) {
    return !start[0] && memcmp(start, start + 1, size_bytes - 1) == 0;
}

void arena_sweep_tables(struct arena *arena, struct os *os) {
    const char *limit = arena->base + round_down(arena->first_page * PAGE_BYTES, os->page_bytes);
    for (char *start = arena->base, *end; start < limit; start = end + os->page_bytes) {
        for (end = start; end < limit && is_zero(end, os->page_bytes);)
            end += os->page_bytes;
        if (end > start)
            os->purge(os, start, (size_t)(end - start));
    }
    arena->unswept_page_count = 0;
}
