#include "allocator/slab.h"

#include "tests/layer_test.h"
#include "tests/page_source.h"

enum { MAX_SLOTS = PAGE_BYTES / MIN_ALIGNMENT };

static struct page_source *source;
static struct slabs slabs;
static struct arena *arena;

static void reset(size_t arena_count) {
    source = page_source_reset(MIB, arena_count);
    arena = source->buddy.group.arenas[0];
    slabs = (struct slabs){0};
    slabs_init(&slabs, &source->buddy);
}

/* Takes as a zone does: from slabs, then from converted ones, then from new pages. */
static void take(unsigned bin, unsigned lane, void **blocks, size_t count) {
    for (size_t got; count; blocks += got, count -= got) {
        got = slabs_take(&slabs, bin, lane, blocks, count);
        if (got || slabs_convert(&slabs, bin))
            continue;
        struct pages pages = page_source_take(source, 2);
        ASSERT(pages.arena);
        slabs_supply(&slabs, lane, pages);
    }
}

static void give(void **blocks, size_t count) {
    for (size_t given; count > 0; blocks += given, count -= given) {
        given = slabs_give(&slabs, space_arena_of(&source->space, *blocks), blocks, count);
        ASSERT(given > 0);
    }
}

static size_t page_of(const void *block) {
    return (uintptr_t)block / PAGE_BYTES;
}

TEST(whole_slabs_are_taken_only_when_none_is_part_full) {
    reset(1);
    unsigned bin = bin_for(48);
    slabs_supply(&slabs, 0, page_source_take(source, 8));
    struct pages run = slabs_take_whole(&slabs, bin, 0, 3);
    ASSERT(pages_count(run) == 3);
    ASSERT_SOUND(slabs_check(&slabs));
    void *last = page_address(arena, run.end - 1) + (slots_per_slab(bin) - 1) * bin_bytes(bin), *again;
    give(&last, 1);
    CU_ASSERT(pages_count(slabs_take_whole(&slabs, bin, 0, 3)) == 0);
    take(bin, 0, &again, 1);
    CU_ASSERT(again == last && pages_count(slabs_take_whole(&slabs, bin, 0, 100)) == 5);
    ASSERT_SOUND(slabs_check(&slabs));
}

TEST(slots_come_out_in_address_order_and_fill_the_page) {
    for (unsigned bin = FIRST_SLAB_BIN; bin < FIRST_FIT_BIN; bin++) {
        reset(1);
        void *blocks[MAX_SLOTS + 1];
        CU_ASSERT(slabs_take(&slabs, bin, 0, blocks, 1) == 0);
        struct pages page = page_source_take(source, 1);
        slabs_supply(&slabs, 0, page);
        size_t count = slabs_take(&slabs, bin, 0, blocks, ARRAY_COUNT(blocks));
        ASSERT(count == PAGE_BYTES / bin_bytes(bin));
        for (size_t i = 0; i < count; i++)
            ASSERT(blocks[i] == page_address(arena, page.first) + i * bin_bytes(bin));
        ASSERT_SOUND(slabs_check(&slabs));
    }
}

TEST(a_fuller_slab_is_refilled_before_a_sparse_one) {
    reset(1);
    void *blocks[128], *next;
    take(bin_for(64), 0, blocks, 128);
    give(blocks + 1, 63);
    give(blocks + 100, 1);
    take(bin_for(64), 0, &next, 1);
    CU_ASSERT(next == blocks[100]);
}

TEST(lanes_get_different_fresh_pages) {
    reset(1);
    void *blocks[4], *other;
    take(bin_for(KIB), 1, blocks, 4);
    take(bin_for(KIB), 2, &other, 1);
    CU_ASSERT(page_of(other) > page_of(blocks[0]) + 1);
}

TEST(giving_stops_at_a_block_that_is_not_out) {
    reset(1);
    void *blocks[3];
    take(bin_for(48), 0, blocks, 3);
    CU_ASSERT(slabs_give(&slabs, arena, (void *[]){blocks[0], blocks[1], blocks[0], blocks[2]}, 4) == 2);
    CU_ASSERT(slabs_give(&slabs, arena, (void *[]){(char *)blocks[2] + 16}, 1) == 0);
    ASSERT_SOUND(slabs_check(&slabs));
}

TEST(a_sparse_slab_serves_another_size_around_its_lodger) {
    reset(1);
    void *small[64], *large[4];
    take(bin_for(64), 0, small, 64);
    CU_ASSERT(!slabs_convert(&slabs, bin_for(KIB)));
    slabs_release_reserves(&slabs);
    give(small, 20);
    give(small + 21, 43);
    ASSERT(slabs_convert(&slabs, bin_for(KIB)));
    ASSERT(slabs_take(&slabs, bin_for(KIB), 0, large, 4) == 3);
    CU_ASSERT(large[0] == small[0] && large[1] == small[32] && large[2] == small[48]);
    CU_ASSERT(slab_lodger_bin(arena, arena_offset(arena, small[20])) == bin_for(64));

    give(small + 20, 1);
    CU_ASSERT(slab_lodger_bin(arena, arena_offset(arena, small[20])) == BIN_NONE);
    CU_ASSERT(slabs_take(&slabs, bin_for(KIB), 0, large, 4) == 1 && large[0] == small[16]);
    ASSERT_SOUND(slabs_check(&slabs));
}

TEST(a_slab_whose_lodgers_would_block_every_slot_keeps_its_bin) {
    reset(1);
    void *small[64];
    take(bin_for(64), 0, small, 64);
    for (size_t i = 0; i < 64; i += 16)
        give(small + i + 1, 15);
    CU_ASSERT(!slabs_convert(&slabs, bin_for(KIB)));
    CU_ASSERT(slabs.page_counts[bin_for(64)] == 1);
    ASSERT_SOUND(slabs_check(&slabs));
}

struct batch {
    void *blocks[32];
    size_t count;
    unsigned bin;
};

/* Each block is filled with its batch's number, which an overlap would spoil. */
static void shrink_batch(struct batch *batch, size_t new_count, int number) {
    char expected[SLAB_MAX_BYTES];
    memset(expected, number, sizeof expected);
    for (size_t i = new_count; i < batch->count; i++) {
        struct arena *home = space_arena_of(&source->space, batch->blocks[i]);
        size_t offset = arena_offset(home, batch->blocks[i]);
        unsigned bin = bin_of_start(home->bins, home->starts, offset);
        ASSERT((bin != BIN_NONE ? bin : slab_lodger_bin(home, offset)) == batch->bin);
        ASSERT(memcmp(batch->blocks[i], expected, bin_bytes(batch->bin)) == 0);
    }
    give(batch->blocks + new_count, batch->count - new_count);
    batch->count = new_count;
}

TEST(random_use_overlaps_nothing_and_returns_every_page) {
    reset(4);
    static struct batch batches[100];
    unsigned seed = 1;
    for (unsigned step = 0; step < 6000; step++) {
        int number = (int)random_below(&seed, ARRAY_COUNT(batches));
        struct batch *batch = &batches[number];
        if (batch->count) {
            shrink_batch(batch, batch->count > 1, number);
        } else {
            /* Sizes drift, so that slabs go sparse and are converted. */
            batch->bin =
                FIRST_SLAB_BIN + (step / 100 * 5 + (unsigned)random_below(&seed, 3)) % (FIRST_FIT_BIN - 1);
            batch->count = 1 + random_below(&seed, ARRAY_COUNT(batch->blocks));
            take(batch->bin, (unsigned)random_below(&seed, LANE_COUNT), batch->blocks, batch->count);
            for (size_t i = 0; i < batch->count; i++)
                memset(batch->blocks[i], number, bin_bytes(batch->bin));
        }
        if (step % 50 == 0) {
            slabs_release_empty(&slabs);
            ASSERT_SOUND(slabs_check(&slabs));
        }
    }
    for (int number = 0; number < (int)ARRAY_COUNT(batches); number++)
        shrink_batch(&batches[number], 0, number);
    while (slabs_release_empty(&slabs))
        ASSERT_SOUND(slabs_check(&slabs));
    slabs_release_reserves(&slabs);
    CU_ASSERT(source->buddy.used_page_count == 0);
    ASSERT_SOUND(buddy_check(&source->buddy));
}

TEST(the_check_detects_damage) {
    reset(1);
    unsigned bin = bin_for(48);
    void *blocks[20];
    take(bin, 0, blocks, 20);
    size_t page = arena_offset(arena, blocks[0]) / PAGE_BYTES, cell = page * CELLS_PER_PAGE;
#define DETECTS(field, bits, invariant) ASSERT_DETECTS(slabs_check(&slabs), field, bits, invariant)
    DETECTS(arena->free_pages[page / 64], bit_of(page), "its page is not free");
    DETECTS(arena->bins[cell + 2], 1, "all its cells have its bin");
    DETECTS(arena->starts[cell], bit_of(1), "its blocks are on slots");
    DETECTS(arena->starts[cell], bit_of(3), "it counts its blocks");
    DETECTS(arena->lodgers[page][0], 0x1ff, "it counts its blocks");
    DETECTS(arena->slabs.keys[page], bin, "it is listed");
    DETECTS(arena->slabs.keys[page + 5], bin, "only slabs are listed");
    DETECTS(arena->slabs.groups.keys, bit_of(20), "index:");
    DETECTS(slabs.page_counts[bin], 2, "each bin's pages add up");
    DETECTS(slabs.empty_count, 1, "empty and sparse pages add up");
    DETECTS(slabs.sparse_count, 1, "empty and sparse pages add up");
}
