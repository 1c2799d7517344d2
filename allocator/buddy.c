#include "allocator/buddy.h"

#include "allocator/mistake.h"

/* Dirty runs under the request's own key may be too short. This many are tried before a longer key. */
enum { SAME_KEY_TRY_COUNT = 3 };

static size_t order_pages(unsigned order) {
    return (size_t)1 << order;
}

static size_t buddy_of(size_t page, unsigned order) {
    return page ^ order_pages(order);
}

static bool is_free_block(const struct arena *arena, size_t page, unsigned order) {
    return bitmap_test(arena->free_area[order], page >> order);
}

static void add_free_block(struct buddy *buddy, struct arena *arena, size_t page, unsigned order) {
    bitmap_set(arena->free_area[order], page >> order);
    buddy->free_block_counts[order]++;
    if (arena->free_block_counts[order]++ == 0)
        sets_add(&buddy->group.by_order, order, arena->number);
}

static void remove_free_block(struct buddy *buddy, struct arena *arena, size_t page, unsigned order) {
    bitmap_clear(arena->free_area[order], page >> order);
    buddy->free_block_counts[order]--;
    if (--arena->free_block_counts[order] == 0)
        sets_remove(&buddy->group.by_order, order, arena->number);
}

static void release_block(struct buddy *buddy, struct arena *arena, size_t page, unsigned order) {
    /* The tables occupy page 0, so no block ever reaches the last order. */
    while (is_free_block(arena, buddy_of(page, order), order)) {
        remove_free_block(buddy, arena, buddy_of(page, order), order);
        page &= ~order_pages(order);
        order++;
    }
    add_free_block(buddy, arena, page, order);
}

static void release_range(struct buddy *buddy, struct arena *arena, size_t first, size_t end) {
    while (first < end) {
        unsigned order = (unsigned)min_size(lowest_bit(first), floor_log2(end - first));
        release_block(buddy, arena, first, order);
        first += order_pages(order);
    }
}

/* Removes the blocks that overlap the range, and gives back what they have outside it. */
static void claim_range(struct buddy *buddy, struct pages pages) {
    size_t low = pages.first, page = pages.first;
    while (page < pages.end) {
        unsigned order = 0;
        while (!is_free_block(pages.arena, page, order))
            order++;
        page = round_down(page, order_pages(order));
        remove_free_block(buddy, pages.arena, page, order);
        low = min_size(low, page);
        page += order_pages(order);
    }
    release_range(buddy, pages.arena, low, pages.first);
    release_range(buddy, pages.arena, pages.end, page);
    bitmap_fill(pages.arena->free_pages, pages.first, pages.end, false);
    pages.arena->free_page_count -= pages_count(pages);
}

/* Gives how many of the pages were dirty. */
static size_t forget_dirty(struct buddy *buddy, struct pages pages) {
    struct extents *dirty = &pages.arena->dirty;
    size_t dirty_count = 0;
    for (size_t page = pages.first;
         (page = bitmap_run_end(dirty->bits, page, pages.end, false)) < pages.end;) {
        struct extent run = extents_around(dirty, page), part = {page, min_size(run.end, pages.end)};
        extents_remove(dirty, run, part);
        dirty_count += extent_count(part);
        page = part.end;
    }
    buddy->dirty_page_count -= dirty_count;
    return dirty_count;
}

static struct extent sections_of(struct pages pages) {
    return (struct extent){pages.first / SECTION_PAGES, (pages.end - 1) / SECTION_PAGES + 1};
}

bool buddy_take(struct buddy *buddy, struct pages pages, struct page_history *history) {
    struct arena *arena = pages.arena;
    struct extent sections = sections_of(pages);
    size_t clean_count = pages_count(pages) - bitmap_count(arena->dirty.bits, pages.first, pages.end);
    size_t new_section_count =
        extent_count(sections) - bitmap_count(arena->sections_in_use, sections.first, sections.end);
    size_t charge_bytes = clean_count * PAGE_BYTES + new_section_count * SECTION_TABLE_BYTES;
    if (charge_bytes && !space_charge(buddy->space, charge_bytes))
        return false;
    bitmap_fill(arena->sections_in_use, sections.first, sections.end, true);
    buddy->section_count += new_section_count;

    claim_range(buddy, pages);
    forget_dirty(buddy, pages);
    buddy->used_page_count += pages_count(pages);

    size_t first_written = bitmap_run_end(arena->written_pages, pages.first, pages.end, false);
    history->clean_count = clean_count;
    history->written = (struct extent){
        first_written, bitmap_run_start(arena->written_pages, pages.end, first_written, false)};
    bitmap_fill(arena->written_pages, pages.first, pages.end, false);
    return true;
}

static void make_free(struct buddy *buddy, struct pages pages, enum page_state state) {
    struct arena *arena = pages.arena;
    release_range(buddy, arena, pages.first, pages.end);
    bitmap_fill(arena->free_pages, pages.first, pages.end, true);
    arena->free_page_count += pages_count(pages);
    if (state == PAGES_CLEAN)
        return;
    extents_add(&arena->dirty, (struct extent){pages.first, pages.end});
    buddy->dirty_page_count += pages_count(pages);
    if (state == PAGES_WRITTEN)
        bitmap_fill(arena->written_pages, pages.first, pages.end, true);
}

void buddy_give(struct buddy *buddy, struct pages pages, enum page_state state) {
    make_free(buddy, pages, state);
    buddy->used_page_count -= pages_count(pages);
}

void buddy_add_arena(struct buddy *buddy, struct arena *arena, enum page_state state) {
    arena_group_add(&buddy->group, arena);
    make_free(buddy, (struct pages){arena, arena->first_page, arena->end_page}, state);
    if (state != PAGES_CLEAN)
        buddy->space->footprint_bytes += arena->free_page_count * PAGE_BYTES;
}

static void forget_sections(struct buddy *buddy, struct arena *arena, struct extent sections) {
    size_t count = bitmap_count(arena->sections_in_use, sections.first, sections.end);
    bitmap_fill(arena->sections_in_use, sections.first, sections.end, false);
    buddy->section_count -= count;
    space_credit(buddy->space, count * SECTION_TABLE_BYTES);
}

void buddy_remove_arena(struct buddy *buddy, struct arena *arena) {
    struct pages all = {arena, arena->first_page, arena->end_page};
    claim_range(buddy, all);
    space_credit(buddy->space, forget_dirty(buddy, all) * PAGE_BYTES);
    forget_sections(buddy, arena, sections_of(all));
    arena_group_remove(&buddy->group, arena);
}

static void shrink_tables(struct buddy *buddy, struct pages purged) {
    struct arena *arena = purged.arena;
    /* Tables on an advised huge page stay: a purge would split it, and khugepaged would refill the holes. */
    if (extent_count(arena->huge_advice) && arena->huge_advice.first < arena->first_page)
        return;
    struct extent free_run = {bitmap_run_start(arena->free_pages, purged.first, 0, true),
                              bitmap_run_end(arena->free_pages, purged.end, arena->end_page, true)};
    if (free_run.first == arena->first_page)
        free_run.first = 0;
    struct extent whole = extent_inner(free_run, SECTION_PAGES), touched = sections_of(purged);
    struct extent sections = {max_size(whole.first / SECTION_PAGES, touched.first),
                              min_size(whole.end / SECTION_PAGES, touched.end)};
    if (sections.first >= sections.end)
        return;
    arena_purge_tables(arena, buddy->space->os, free_run, (struct extent){purged.first, purged.end});
    forget_sections(buddy, arena, sections);
}

size_t buddy_take_to_purge(struct buddy *buddy, struct pages pages) {
    /* While the pages are out, written_pages remembers which of them were dirty. */
    for (size_t word = pages.first / 64; word * 64 < pages.end; word++)
        pages.arena->written_pages[word] |=
            pages.arena->dirty.bits[word] & bitmap_mask(word, pages.first, pages.end);
    claim_range(buddy, pages);
    buddy->used_page_count += pages_count(pages);
    return forget_dirty(buddy, pages);
}

void buddy_give_purged(struct buddy *buddy, struct pages pages, bool purged) {
    uint64_t *was_dirty = pages.arena->written_pages;
    buddy->used_page_count -= pages_count(pages);
    if (purged) {
        space_credit(buddy->space, bitmap_count(was_dirty, pages.first, pages.end) * PAGE_BYTES);
        bitmap_fill(was_dirty, pages.first, pages.end, false);
        make_free(buddy, pages, PAGES_CLEAN);
        shrink_tables(buddy, pages);
        return;
    }
    for (struct pages part = pages; part.first < pages.end; part.first = part.end) {
        bool is_dirty = bitmap_test(was_dirty, part.first);
        part.end = bitmap_run_end(was_dirty, part.first, pages.end, is_dirty);
        make_free(buddy, part, is_dirty ? PAGES_WRITTEN : PAGES_CLEAN);
    }
}

/* Fits the request into the start of a free run. */
static struct pages place(struct arena *arena, struct extent run, struct page_request request) {
    uintptr_t address =
        round_up((uintptr_t)page_address(arena, run.first), request.alignment_pages * PAGE_BYTES);
    size_t first = arena_offset(arena, (void *)address) / PAGE_BYTES;
    if (excess(run.end, first) < request.min_count)
        return (struct pages){0};
    return (struct pages){arena, first, min_size(run.end, first + request.max_count)};
}

static struct pages find_dirty_with_key(const struct buddy *buddy, unsigned key,
                                        struct page_request request) {
    const struct sets *arenas = &buddy->group.by_dirty_run;
    unsigned try_count = 0;
    for (size_t number = 0; (number = sets_next(arenas, key, number)) != NOT_FOUND; number++) {
        struct arena *arena = buddy->group.arenas[number];
        for (struct extent run = {0, 0}; (run = extents_next(&arena->dirty, key, run.end)).end;) {
            struct pages pages = place(arena, run, request);
            if (pages.arena || ++try_count == SAME_KEY_TRY_COUNT)
                return pages;
        }
    }
    return (struct pages){0};
}

struct pages buddy_find_dirty(const struct buddy *buddy, struct page_request request) {
    uint64_t keys = buddy->group.by_dirty_run.keys & -bit_of(extents_key(dirty_run_shape, request.min_count));
    for (; keys; keys &= keys - 1) {
        struct pages pages = find_dirty_with_key(buddy, lowest_bit(keys), request);
        if (pages.arena)
            return pages;
    }
    return (struct pages){0};
}

struct pages buddy_find_block(const struct buddy *buddy, struct page_request request) {
    /* A run that will do holds a block of at least a quarter of its length, rounded up to an order. */
    unsigned min_order = (unsigned)excess(ceil_log2(request.min_count), 2);
    for (uint64_t orders = buddy->group.by_order.keys & -bit_of(min_order); orders; orders &= orders - 1) {
        unsigned order = lowest_bit(orders);
        struct arena *arena = buddy->group.arenas[sets_next(&buddy->group.by_order, order, 0)];
        size_t page = bitmap_run_end(arena->free_area[order], 0, arena->end_page >> order, false) << order;
        size_t limit = min_size(arena->end_page, page + request.max_count + request.alignment_pages);
        struct extent run = {bitmap_run_start(arena->free_pages, page, 0, true),
                             bitmap_run_end(arena->free_pages, page, limit, true)};
        struct pages pages = place(arena, run, request);
        if (pages.arena)
            return pages;
    }
    return (struct pages){0};
}

struct pages buddy_find_anywhere(const struct buddy *buddy, struct page_request request) {
    FOR_EACH_ARENA(&buddy->group, arena) {
        size_t limit = arena->end_page;
        for (struct extent run = {0, 0}; run.end < limit && arena->free_page_count >= request.min_count;) {
            run.first = bitmap_run_end(arena->free_pages, run.end, limit, false);
            run.end = bitmap_run_end(arena->free_pages, run.first, limit, true);
            struct pages pages = place(arena, run, request);
            if (pages.arena)
                return pages;
        }
    }
    return (struct pages){0};
}

static const char *check_order(const struct buddy *buddy, struct arena *arena, unsigned order) {
    size_t limit = (arena->end_page >> order) + 1, block_count = 0;
    for (size_t block = 0; (block = bitmap_run_end(arena->free_area[order], block, limit, false)) < limit;
         block++) {
        size_t page = block << order;
        CHECK_THAT(buddy_is_free((struct pages){arena, page, page + order_pages(order)}),
                   "buddy: a free block's pages are free");
        CHECK_THAT(!is_free_block(arena, buddy_of(page, order), order), "buddy: free buddies are coalesced");
        for (unsigned above = order + 1; above < ORDER_COUNT; above++)
            CHECK_THAT(!is_free_block(arena, page, above), "buddy: free blocks do not overlap");
        block_count++;
    }
    CHECK_THAT(block_count == arena->free_block_counts[order], "buddy: an arena counts its free blocks");
    CHECK_THAT(sets_has(&buddy->group.by_order, order, arena->number) == (block_count > 0),
               "buddy: an arena is listed under exactly the orders that it has");
    return NULL;
}

static const char *check_arena(const struct buddy *buddy, struct arena *arena) {
    size_t covered_count = 0;
    for (unsigned order = 0; order < ORDER_COUNT; order++) {
        CHECK_PART(check_order(buddy, arena, order));
        covered_count += (size_t)arena->free_block_counts[order] << order;
    }
    CHECK_THAT(covered_count == arena->free_page_count &&
                   covered_count == bitmap_count(arena->free_pages, arena->first_page, arena->end_page),
               "buddy: the free blocks cover the free pages");
    for (size_t word = 0; word < bitmap_words(arena->end_page); word++) {
        CHECK_THAT(!(arena->dirty.bits[word] & ~arena->free_pages[word]), "buddy: only free pages are dirty");
        CHECK_THAT(!(arena->written_pages[word] & arena->free_pages[word] & ~arena->dirty.bits[word]),
                   "buddy: only dirty pages are written");
    }
    return extents_check(&arena->dirty);
}

const char *buddy_check(const struct buddy *buddy) {
    struct buddy sum = {0};
    FOR_EACH_ARENA(&buddy->group, arena) {
        CHECK_PART(check_arena(buddy, arena));
        sum.used_page_count += arena->end_page - arena->first_page - arena->free_page_count;
        sum.dirty_page_count += bitmap_count(arena->dirty.bits, 0, arena->end_page);
        sum.section_count += bitmap_count(arena->sections_in_use, 0, arena->end_page / SECTION_PAGES + 1);
        for (unsigned order = 0; order < ORDER_COUNT; order++)
            sum.free_block_counts[order] += arena->free_block_counts[order];
    }
    for (unsigned order = 0; order < ORDER_COUNT; order++)
        CHECK_THAT(sum.free_block_counts[order] == buddy->free_block_counts[order],
                   "buddy: free blocks add up");
    CHECK_THAT(sum.used_page_count == buddy->used_page_count, "buddy: used pages add up");
    CHECK_THAT(sum.dirty_page_count == buddy->dirty_page_count, "buddy: dirty pages add up");
    CHECK_THAT(sum.section_count == buddy->section_count, "buddy: sections in use add up");
    return NULL;
}
