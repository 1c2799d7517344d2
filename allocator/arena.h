/* An arena: one stretch of pages, with the tables that describe them kept out of band at its start.
 *
 * A mapped arena is aligned to ARENA_ALIGNMENT, and the two tables that `free` reads lie at fixed offsets, so
 * both loads depend on the pointer alone. An arena in memory that a caller supplied is packed instead.
 *
 * Invariant: a free page has only zeros in the per-page tables, so those are purged along with it.
 */
#pragma once

#include "allocator/extents.h"
#include "allocator/os.h"
#include "allocator/size_class.h"

/* Small enough for a process under a 256 MiB RLIMIT_AS, large enough for few mappings. */
#define ARENA_ALIGNMENT (32 * MIB)
/* At most one fit block starts in a cell, and one word holds a bit for each 16 bytes of it. */
#define CELL_BYTES KIB
#define CELLS_PER_PAGE (PAGE_BYTES / CELL_BYTES)
#define GRANULES_PER_PAGE (PAGE_BYTES / FIT_GRANULE_BYTES)
#define ARENA_BINS_OFFSET (16 * KIB)
#define ARENA_STARTS_OFFSET (ARENA_BINS_OFFSET + ARENA_ALIGNMENT / CELL_BYTES)

/* Tables are accounted for by section: the pages that one page of `starts` describes. */
#define SECTION_PAGES ((size_t)128)
#define SECTION_TABLE_BYTES (SECTION_PAGES * 50)

enum {
    ORDER_COUNT = 25, /* Up to 64 GiB, for a caller's memory. */
    LODGERS_PER_PAGE = 8,
};

#define ARENA_MAX_PAGES ((size_t)1 << (ORDER_COUNT - 1))

union page_descriptor {
    struct {
        uint16_t out_count, lodger_count;
    } slab;
    uint32_t run_page_count; /* On a run's first page. */
};

struct arena {
    char *base;
    size_t first_page, end_page; /* The pages that follow the tables. */
    bool is_mapped;
    struct zone
        *zone; /* Its lock guards everything below. Only `bins`, `starts` and `lodgers` are read without. */
    size_t number;
    uint64_t *sections_in_use;

    /* Per cell: the bin of the blocks that start in it, and a bit for the start of each block that is out,
     * which means live or in a cache. */
    _Atomic uint8_t *bins;
    _Atomic uint64_t *starts;
    union page_descriptor *descriptors;

    /* The buddy's. */
    uint64_t *free_area[ORDER_COUNT];
    uint32_t free_block_counts[ORDER_COUNT];
    uint64_t *free_pages, *written_pages;
    size_t free_page_count;
    struct extents dirty;
    struct extent huge_advice;
    size_t unswept_page_count; /* Purged since arena_sweep_tables(). */

    /* The slab tier's. */
    struct index slabs;
    _Atomic uint16_t (*lodgers)[LODGERS_PER_PAGE];

    /* The fit tier's. */
    struct extents holes;
    size_t hole_page_count;
};

/* The arenas of one zone, numbered from 0, and which of them have what. */
struct arena_group {
    struct arena **arenas;
    size_t capacity, end_number, count;
    struct sets by_order, by_dirty_run, by_slab, by_hole;
};

/* Pages of one arena. */
struct pages {
    struct arena *arena;
    size_t first, end;
};

extern const struct extent_shape dirty_run_shape, hole_shape;

/* Lays an arena out in a new mapping of `size_bytes`. No page is free yet. */
struct arena *arena_in_mapping(void *start, size_t size_bytes);
/* The same in page-aligned memory with any contents; NULL if the tables would leave no page. */
struct arena *arena_in_memory(void *start, size_t size_bytes);

void arena_group_carve(struct arena_group *group, struct carver *carver, size_t capacity);
/* The group must have room. */
void arena_group_add(struct arena_group *group, struct arena *arena);
void arena_group_remove(struct arena_group *group, struct arena *arena);

/* Purges the table pages that describe part of `purged` and nothing outside `free_run`. */
void arena_purge_tables(struct arena *arena, struct os *os, struct extent free_run, struct extent purged);
/* Purges every table page that is all zeros, such as those that a huge page brought in. Reads them all. */
void arena_sweep_tables(struct arena *arena, struct os *os);

#define FOR_EACH_ARENA(group, arena_)                                                                        \
    for (size_t number_ = 0; number_ < (group)->end_number; number_++)                                       \
        for (struct arena * (arena_) = (group)->arenas[number_]; arena_; (arena_) = NULL)

INLINE size_t pages_count(struct pages pages) {
    return pages.end - pages.first;
}

INLINE char *page_address(const struct arena *arena, size_t page) {
    return arena->base + page * PAGE_BYTES;
}

INLINE size_t arena_offset(const struct arena *arena, const void *address) {
    return (uintptr_t)address - (uintptr_t)arena->base;
}

INLINE uint64_t start_bit(size_t offset) {
    return bit_of(offset / MIN_ALIGNMENT);
}

/* Whether a block is out at `offset`, and if so its bin. Needs no lock. The acquire pairs with the release in
 * which a slab changes its bin, so a new bin is never seen with the old starts. */
INLINE bool is_start(const _Atomic uint8_t *bins, const _Atomic uint64_t *starts, size_t offset,
                     size_t *bin) {
    *bin = atomic_load_explicit(&bins[offset / CELL_BYTES], memory_order_acquire);
    return atomic_load_explicit(&starts[offset / CELL_BYTES], memory_order_acquire) & start_bit(offset);
}

/* The same, with BIN_NONE for no block. */
INLINE unsigned bin_of_start(const _Atomic uint8_t *bins, const _Atomic uint64_t *starts, size_t offset) {
    size_t bin;
    return is_start(bins, starts, offset, &bin) ? (unsigned)bin : BIN_NONE;
}

/* Marks a block that is alone in its cell as out, or with BIN_NONE as gone. */
INLINE void arena_mark_block(struct arena *arena, size_t offset, unsigned bin) {
    POKE(arena->bins[offset / CELL_BYTES], (uint8_t)bin);
    POKE(arena->starts[offset / CELL_BYTES], bin == BIN_NONE ? 0 : start_bit(offset));
}

INLINE size_t arena_block_bytes(const struct arena *arena, size_t offset, unsigned bin) {
    return bin == BIN_RUN ? arena->descriptors[offset / PAGE_BYTES].run_page_count * PAGE_BYTES
                          : bin_bytes(bin);
}
