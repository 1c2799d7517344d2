#include "allocator/arena.h"

#include "tests/layer_test.h"
#include "tests/page_source.h"

/* Fills each large table in turn, which must find it untouched and short of the first page. */
static void assert_tables_are_apart(struct arena *arena) {
    size_t page_count = arena->end_page, cell_count = page_count * CELLS_PER_PAGE;
    const struct {
        void *start;
        size_t size_bytes;
    } tables[] = {
        {(void *)arena->bins, cell_count},
        {(void *)arena->starts, cell_count * sizeof *arena->starts},
        {arena->descriptors, page_count * sizeof *arena->descriptors},
        {(void *)arena->lodgers, page_count * sizeof *arena->lodgers},
        {arena->holes.bits, page_count * GRANULES_PER_PAGE / 8},
        {arena->holes.index.keys, index_key_bytes(cell_count)},
        {arena->holes.index.groups.words, sizeof *arena->holes.index.groups.words},
        {arena->slabs.keys, index_key_bytes(page_count)},
        {arena->dirty.index.keys, index_key_bytes(page_count)},
        {arena->dirty.bits, bitmap_words(page_count) * sizeof(uint64_t)},
        {arena->free_pages, bitmap_words(page_count) * sizeof(uint64_t)},
        {arena->written_pages, bitmap_words(page_count) * sizeof(uint64_t)},
        {arena->free_area[0], bitmap_words(page_count + 1) * sizeof(uint64_t)},
    };
    for (size_t i = 0; i < ARRAY_COUNT(tables); i++) {
        char *start = tables[i].start;
        ASSERT(start >= (char *)(arena + 1) &&
               start + tables[i].size_bytes <= page_address(arena, arena->first_page));
        ASSERT(!start[0] && memcmp(start, start + 1, tables[i].size_bytes - 1) == 0);
        memset(start, 0xff, tables[i].size_bytes);
    }
}

static struct arena *mapped_arena(struct page_source **source) {
    *source = page_source_reset(ARENA_ALIGNMENT, 0);
    return arena_in_mapping(space_map_arena(&(*source)->space), ARENA_ALIGNMENT);
}

TEST(a_mapped_arena_has_its_hot_tables_at_fixed_offsets) {
    struct page_source *source;
    struct arena *arena = mapped_arena(&source);
    CU_ASSERT(arena_offset(arena, (void *)arena->bins) == ARENA_BINS_OFFSET);
    CU_ASSERT(arena_offset(arena, (void *)arena->starts) == ARENA_STARTS_OFFSET);
    CU_ASSERT(arena->first_page < arena->end_page / 50);
    assert_tables_are_apart(arena);
}

TEST(an_arena_in_used_memory_starts_with_zero_tables) {
    for (size_t page_count = 8; page_count < 3000; page_count = page_count * 3 + 1) {
        void *memory =
            memset(aligned_alloc(PAGE_BYTES, page_count * PAGE_BYTES), 0xa5, page_count * PAGE_BYTES);
        struct arena *arena = arena_in_memory(memory, page_count * PAGE_BYTES);
        ASSERT(arena && arena->end_page == page_count && arena->first_page < page_count);
        assert_tables_are_apart(arena);
        free(memory);
    }
}

TEST(memory_that_the_tables_would_fill_is_refused_untouched) {
    static _Alignas(PAGE_BYTES) char memory[PAGE_BYTES] = {1};
    CU_ASSERT(!arena_in_memory(memory, sizeof memory) && memory[0] == 1);
}

TEST(only_the_start_of_a_marked_block_has_a_bin) {
    struct page_source *source;
    struct arena *arena = mapped_arena(&source);
    size_t offset = arena->first_page * PAGE_BYTES + FIT_GRANULE_BYTES;
    arena_mark_block(arena, offset, FIRST_FIT_BIN);
    CU_ASSERT(bin_of_start(arena->bins, arena->starts, offset) == FIRST_FIT_BIN);
    CU_ASSERT(bin_of_start(arena->bins, arena->starts, offset + MIN_ALIGNMENT) == BIN_NONE);
    arena_mark_block(arena, offset, BIN_NONE);
    CU_ASSERT(bin_of_start(arena->bins, arena->starts, offset) == BIN_NONE);
}

TEST(a_group_reuses_the_lowest_number) {
    struct arena_group *group = &page_source_reset(MIB, 0)->buddy.group;
    struct arena arenas[4] = {0};
    for (size_t i = 0; i < 3; i++)
        arena_group_add(group, &arenas[i]);
    arena_group_remove(group, &arenas[1]);
    arena_group_add(group, &arenas[3]);
    CU_ASSERT(arenas[3].number == 1 && group->count == 3 && group->end_number == 3);
    arena_group_remove(group, &arenas[3]);
    arena_group_remove(group, &arenas[2]);
    CU_ASSERT(group->count == 1 && group->end_number == 1);
}

TEST(purging_tables_spares_the_rows_of_pages_in_use) {
    struct page_source *source;
    struct arena *arena = mapped_arena(&source);
    for (size_t page = arena->first_page; page < arena->end_page; page++)
        arena_mark_block(arena, page * PAGE_BYTES, FIRST_PAGE_BIN);
    struct extent free_run = {1001, 7001};
    arena_purge_tables(arena, &source->os, free_run, free_run);
    for (size_t page = arena->first_page; page < arena->end_page; page++) {
        if (page < free_run.first || page >= free_run.end)
            ASSERT(bin_of_start(arena->bins, arena->starts, page * PAGE_BYTES) == FIRST_PAGE_BIN);
    }
    CU_ASSERT(PEEK(arena->starts[4000 * CELLS_PER_PAGE]) == 0);
}
