#include "allocator/cli/census.h"

#include <stdlib.h>

/* The tables are copied for this many pages at a time, and not at all where all of them are free. */
enum { WINDOW_PAGES = 512 };

/* Rows of an arena's tables, posing as a whole arena for page_walk(). */
struct window {
    struct arena arena;
    size_t first_page;
    struct arena_census *census;
    size_t covered_pages; /* Below this, earlier blocks fill every page. */
};

static bool note_block(void *block, size_t size_bytes, void *context) {
    struct window *window = context;
    size_t offset = arena_offset(&window->arena, block);
    enum page_kind kind = PEEK(window->arena.bins[offset / CELL_BYTES]) >= FIRST_PAGE_BIN ? PAGE_RUN
                          : size_bytes > SLAB_MAX_BYTES                                   ? PAGE_FIT
                                                                                          : PAGE_SLAB;
    offset += window->first_page * PAGE_BYTES;
    size_t end = min_size(offset + size_bytes, window->census->page_count * PAGE_BYTES);
    /* Blocks overlap only in tables that are torn or forged, but must not then cost quadratic time. */
    for (offset = max_size(offset, window->covered_pages * PAGE_BYTES); offset < end;) {
        struct page_use *use = &window->census->pages[offset / PAGE_BYTES];
        size_t part_bytes = min_size(end - offset, PAGE_BYTES - offset % PAGE_BYTES);
        *use = (struct page_use){kind, (uint16_t)min_size(use->out_bytes + part_bytes, PAGE_BYTES)};
        offset += part_bytes;
        if (part_bytes == PAGE_BYTES)
            window->covered_pages = offset / PAGE_BYTES;
    }
    return true;
}

/* Whether page_walk() would stay inside the table of sizes. */
static bool has_known_bins(const struct arena *arena, size_t page) {
    for (size_t cell = page * CELLS_PER_PAGE; cell < (page + 1) * CELLS_PER_PAGE; cell++)
        if (PEEK(arena->bins[cell]) >= BIN_COUNT)
            return false;
    for (size_t entry = 0; entry < LODGERS_PER_PAGE; entry++)
        if (lodger_bin(PEEK(arena->lodgers[page][entry])) >= FIRST_FIT_BIN)
            return false;
    return true;
}

#define ROWS(table, first) ((__typeof__(table))((uintptr_t)(table) + (first) * sizeof *(table)))

static bool walk_window(struct reader *reader, const struct arena *arena, struct window *window,
                        size_t count) {
    size_t first = window->first_page;
    VIEW_ARRAY(reader, bins, ROWS(arena->bins, first * CELLS_PER_PAGE), count * CELLS_PER_PAGE);
    VIEW_ARRAY(reader, starts, ROWS(arena->starts, first * CELLS_PER_PAGE), count * CELLS_PER_PAGE);
    VIEW_ARRAY(reader, descriptors, ROWS(arena->descriptors, first), count);
    VIEW_ARRAY(reader, lodgers, (const char *)ROWS(arena->lodgers, first), count * sizeof *arena->lodgers);
    if (!bins || !starts || !descriptors || !lodgers)
        return false;
    window->arena = (struct arena){.base = (char *)ARENA_ALIGNMENT,
                                   .bins = (void *)bins,
                                   .starts = (void *)starts,
                                   .descriptors = (void *)descriptors,
                                   .lodgers = (void *)lodgers};
    for (size_t page = 0; page < count; page++) {
        struct page_use *use = &window->census->pages[first + page];
        if (use->kind == PAGE_CLEAN || use->kind == PAGE_DIRTY || use->kind == PAGE_METADATA)
            continue;
        if (!has_known_bins(&window->arena, page))
            return false;
        page_walk(&window->arena, page, note_block, window);
        if (use->kind == PAGE_VACANT && PEEK(bins[page * CELLS_PER_PAGE]) == BIN_NONE &&
            descriptors[page].run_page_count)
            use->kind = PAGE_METADATA; /* A thread's cache. */
    }
    return true;
}

static bool walk_arena(struct reader *reader, const struct arena *arena, struct arena_census *census) {
    size_t count = census->page_count;
    VIEW_ARRAY(reader, free_pages, arena->free_pages, bitmap_words(count));
    VIEW_ARRAY(reader, dirty_pages, arena->dirty.bits, bitmap_words(count));
    if (!free_pages || !dirty_pages)
        return false;
    for (size_t page = 0; page < count; page++)
        census->pages[page].kind = page < arena->first_page         ? PAGE_METADATA
                                   : !bitmap_test(free_pages, page) ? PAGE_VACANT
                                   : bitmap_test(dirty_pages, page) ? PAGE_DIRTY
                                                                    : PAGE_CLEAN;
    struct window window = {.census = census, .first_page = arena->first_page};
    for (; (window.first_page = bitmap_run_end(free_pages, window.first_page, count, true)) < count;
         window.first_page += WINDOW_PAGES)
        if (!walk_window(reader, arena, &window, min_size(count - window.first_page, WINDOW_PAGES)))
            return false;
    return true;
}

static bool add_arena(struct census *census, struct reader *reader, const struct arena *address,
                      const struct zone *zone_address, size_t number, size_t *page_budget) {
    VIEW(reader, arena, address);
    if (!arena || arena->base != (const char *)address || arena->zone != zone_address ||
        arena->number != number || arena->first_page >= arena->end_page || arena->end_page > ARENA_MAX_PAGES)
        return true;
    if (arena->end_page > *page_budget)
        return false;
    *page_budget -= arena->end_page;
    struct arena_census *added = &census->arenas[census->arena_count];
    *added = (struct arena_census){(uintptr_t)address, arena->end_page,
                                   calloc(arena->end_page, sizeof *added->pages)};
    if (!added->pages)
        return false;
    if (walk_arena(reader, arena, added))
        census->arena_count++;
    else
        free(added->pages);
    return true;
}

static bool add_zone(struct census *census, struct reader *reader, const struct zone *address,
                     size_t *page_budget) {
    VIEW(reader, zone, address);
    size_t count = zone ? zone->buddy.group.end_number : 0;
    if (!count || count > ARENA_SLOT_COUNT)
        return true;
    VIEW_ARRAY(reader, arenas, zone->buddy.group.arenas, count);
    struct arena_census *grown = reallocarray(census->arenas, census->arena_count + count, sizeof *grown);
    if (!grown)
        return false;
    census->arenas = grown;
    for (size_t number = 0; arenas && number < count; number++)
        if (arenas[number] && !add_arena(census, reader, arenas[number], address, number, page_budget))
            return false;
    return true;
}

static int by_address(const void *a, const void *b) {
    const struct arena_census *first = a, *second = b;
    return (first->address > second->address) - (first->address < second->address);
}

bool census_take(struct census *census, struct reader *reader, const struct instance *address,
                 size_t *page_budget) {
    *census = (struct census){0};
    VIEW(reader, instance, address);
    for (size_t i = 0; instance && i < min_size(heap_zone_count(&instance->heap), ZONE_MAX_COUNT); i++)
        if (!add_zone(census, reader, instance->heap.zones[i], page_budget))
            return false;
    if (census->arena_count)
        qsort(census->arenas, census->arena_count, sizeof *census->arenas, by_address);
    return true;
}

void census_free(struct census *census) {
    for (size_t i = 0; i < census->arena_count; i++)
        free(census->arenas[i].pages);
    free(census->arenas);
    *census = (struct census){0};
}
