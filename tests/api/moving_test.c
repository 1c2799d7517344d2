#include "tests/api/fixture.h"

#include "allocator/api/debugger.h"

#include <stdlib.h>
#include <string.h>

enum { VALUE_MAX_COUNT = 20000 };

static struct value {
    void *data;
    size_t size_bytes;
} values[VALUE_MAX_COUNT];
static size_t value_count;

/* Fills the heap up to its limit and evicts nine in ten. Returns the bytes that are left. */
static size_t fill_and_evict(bh_heap *heap, unsigned seed) {
    size_t live_bytes = 0;
    for (value_count = 0; value_count < VALUE_MAX_COUNT; live_bytes += values[value_count++].size_bytes) {
        size_t size_bytes = 100 + random_size(&seed, 14);
        values[value_count] = (struct value){bh_heap_malloc(heap, size_bytes), size_bytes};
        if (!values[value_count].data)
            break;
    }
    for (size_t i = 0; i < value_count; i++)
        if (rand_r(&seed) % 10) {
            bh_heap_free(heap, values[i].data);
            live_bytes -= values[i].size_bytes;
            values[i] = (struct value){0};
        } else {
            memset(values[i].data, (int)i, values[i].size_bytes);
        }
    bh_heap_trim(heap);
    return live_bytes;
}

static void move_until_settled(bh_heap *heap) {
    size_t moved_count = 1;
    for (int pass = 0; pass < 50 && moved_count; pass++) {
        moved_count = 0;
        for (size_t i = 0; i < value_count; i++) {
            void *old = values[i].data;
            bool was_advised = bh_heap_should_move(heap, old);
            values[i].data = bh_heap_move(heap, old);
            CU_ASSERT(was_advised || values[i].data == old);
            CU_ASSERT(is_filled(values[i].data, (int)i, values[i].size_bytes));
            moved_count += values[i].data != old;
        }
        bh_heap_trim(heap);
    }
    CU_ASSERT_EQUAL(moved_count, 0);
}

TEST(moving_frees_pages_and_comes_to_an_end) {
    for (enum bh_fit fit = BH_FIT_BEST; fit <= BH_FIT_WORST; fit++) {
        bh_heap *heap = bh_heap_create(&(struct bh_heap_options){.fit = fit});
        size_t live_bytes = fill_and_evict(heap, 3), before_bytes = footprint_of(heap);
        move_until_settled(heap);
        if (debugger_is_present())
            CU_ASSERT_EQUAL(footprint_of(heap), before_bytes)
        else
            CU_ASSERT(before_bytes > 2 * live_bytes && footprint_of(heap) < live_bytes * 3 / 2);
        close_heap(heap);
    }
}

TEST(moving_frees_pages_in_a_heap_that_cannot_grow) {
    bh_heap *heap = open_heap(KIND_IN_MEMORY, 4 * MIB, (struct bh_heap_options){0});
    size_t page_count = free_page_count(heap), live_bytes = fill_and_evict(heap, 3);
    size_t before_bytes = (page_count - free_page_count(heap)) * BH_PAGE_BYTES;
    move_until_settled(heap);
    size_t after_bytes = (page_count - free_page_count(heap)) * BH_PAGE_BYTES;
    CU_ASSERT(debugger_is_present() || after_bytes - live_bytes < (before_bytes - live_bytes) / 2);
    close_heap(heap);
}

TEST(moving_comes_to_an_end_in_any_full_heap) {
    for (unsigned seed = 0; seed < 24; seed++) {
        bh_heap *heap = open_heap(seed % KIND_COUNT, (1 + seed % 5) * MIB, (struct bh_heap_options){0});
        fill_and_evict(heap, seed);
        move_until_settled(heap);
        close_heap(heap);
    }
}

TEST(blocks_on_full_pages_stay) {
    bh_heap *heap = bh_heap_create(NULL);
    static void *blocks[4000];
    const size_t sizes[] = {64, 3000, 100 * KIB, 9 * MIB};
    for (size_t i = 0; i < ARRAY_COUNT(sizes); i++) {
        size_t count = bh_heap_malloc_batch(heap, sizes[i], blocks, i < 2 ? ARRAY_COUNT(blocks) : 1);
        size_t advised_count = 0;
        for (size_t block = 0; block < count; block++)
            advised_count += bh_heap_should_move(heap, blocks[block]);
        CU_ASSERT(count && advised_count <= count / 50);
    }
    close_heap(heap);
}
