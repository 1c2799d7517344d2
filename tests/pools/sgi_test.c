#include "tests/pools/fixture.h"

static void *blocks[40000];

static size_t take(bh_sgi *pool, void **into, size_t size_bytes, size_t wanted_count) {
    size_t count = 0;
    while (count < wanted_count && (into[count] = stamp(bh_sgi_alloc(pool, size_bytes), size_bytes)))
        count++;
    return count;
}

static bh_sgi *create(bh_heap *heap, unsigned mode) {
    return bh_sgi_create(heap, &(struct bh_sgi_options){.single_threaded = mode & 1, .checked = mode & 2});
}

TEST(sgi_serves_every_size_and_gives_all_back) {
    bh_heap *heap = open_heap(0);
    for (unsigned mode = 0; mode < 4; mode++) {
        bh_sgi *pool = create(heap, mode);
        bool is_right = true;
        for (size_t i = 0; i < 10000; i++) {
            size_t size_bytes = i % 150;
            blocks[i] = stamp(bh_sgi_alloc(pool, size_bytes), size_bytes);
            bool is_wide = size_bytes > 128 || (size_bytes && round_up(size_bytes, 8) % 16 == 0);
            is_right &= blocks[i] && (uintptr_t)blocks[i] % (is_wide ? 16 : 8) == 0;
        }
        for (size_t i = 0; i < 10000; i++) {
            is_right &= is_stamped(blocks[i], i % 150);
            bh_sgi_free(pool, blocks[i], i % 150);
        }
        CU_ASSERT(is_right);
        bh_sgi_free(pool, NULL, 8);
        ASSERT_FAILS(bh_sgi_alloc(pool, SIZE_MAX), NULL, ENOMEM);
        CU_ASSERT_PTR_NULL(bh_sgi_check(pool));
        /* It comes to 0 only if every leftover has been kept. */
        bh_sgi_trim(pool);
        CU_ASSERT_EQUAL(bh_sgi_held_bytes(pool), 0);
        bh_sgi_destroy(pool);
    }
    close_heap(heap);
}

TEST(sgi_blocks_of_8_bytes_lie_side_by_side) {
    bh_heap *heap = open_heap(0);
    bh_sgi *pool = bh_sgi_create(heap, NULL);
    take(pool, blocks, 8, 1000);
    CU_ASSERT_EQUAL((char *)blocks[999] - (char *)blocks[0], 999 * 8);
    bh_sgi_destroy(pool);
    close_heap(heap);
}

TEST(sgi_realloc_keeps_the_pointer_within_a_class_and_the_contents_always) {
    bh_heap *heap = open_heap(0);
    for (unsigned mode = 0; mode < 4; mode++) {
        bh_sgi *pool = create(heap, mode);
        unsigned char *block = NULL;
        for (size_t size_bytes = 0; size_bytes < 2000; size_bytes++) {
            unsigned char *grown = bh_sgi_realloc(pool, block, size_bytes, size_bytes + 1);
            CU_ASSERT(size_bytes > 128 || (grown == block) == (size_bytes % 8 != 0));
            (block = grown)[size_bytes] = (unsigned char)size_bytes;
        }
        ASSERT_FAILS(bh_sgi_realloc(pool, block, 2000, SIZE_MAX), NULL, ENOMEM);
        CU_ASSERT_EQUAL(block[1999], 1999 % 256);
        block = bh_sgi_realloc(pool, block, 2000, 100);
        for (size_t i = 0; i < 100; i++)
            CU_ASSERT_EQUAL(block[i], i);
        CU_ASSERT_PTR_NULL(bh_sgi_realloc(pool, block, 100, 0));
        bh_sgi_trim(pool);
        CU_ASSERT_EQUAL(bh_sgi_held_bytes(pool), 0);
        bh_sgi_destroy(pool);
    }
    close_heap(heap);
}

TEST(sgi_takes_a_partial_batch) {
    bh_heap *heap = open_heap(512 * KIB);
    bh_sgi *pool = bh_sgi_create(heap, NULL);
    bh_sgi_free(pool, bh_sgi_alloc(pool, 128), 128);
    void *hole = bh_heap_malloc(heap, 128);
    bh_sgi_trim(pool);
    void *filling = fill_heap(heap);
    bh_heap_free(heap, hole);
    CU_ASSERT_EQUAL(take(pool, blocks, 128, 2), 1);
    unfill_heap(heap, filling);
    bh_sgi_destroy(pool);
    close_heap(heap);
}

TEST(sgi_cuts_up_larger_free_blocks_before_it_fails) {
    bh_heap *heap = open_heap(256 * KIB);
    bh_sgi *pool = bh_sgi_create(heap, NULL);
    size_t count = take(pool, blocks, 128, SIZE_MAX);
    void *filling = fill_heap(heap);
    take(pool, blocks + count, 8, SIZE_MAX);
    for (size_t i = 0; i < 20; i += 2)
        bh_sgi_free(pool, blocks[i], 128);
    /* Each gives three of 40 bytes, and the leftover is one of 8. */
    CU_ASSERT_EQUAL(take(pool, blocks + count, 40, SIZE_MAX), 30);
    CU_ASSERT_EQUAL(take(pool, blocks + count + 30, 8, SIZE_MAX), 10);
    CU_ASSERT_EQUAL(errno, ENOMEM);
    for (size_t i = 1; i < 20; i += 2)
        CU_ASSERT(is_stamped(blocks[i], 128));
    CU_ASSERT_PTR_NULL(bh_sgi_check(pool));
    unfill_heap(heap, filling);
    bh_sgi_destroy(pool);
    close_heap(heap);
}

TEST(sgi_free_blocks_serve_a_large_request) {
    bh_heap *heap = open_heap(MIB);
    bh_sgi *pool = bh_sgi_create(heap, NULL);
    for (size_t count = take(pool, blocks, 64, SIZE_MAX); count--;)
        bh_sgi_free(pool, blocks[count], 64);
    CU_ASSERT_PTR_NOT_NULL(bh_sgi_alloc(pool, MIB / 2));
    bh_sgi_destroy(pool);
    close_heap(heap);
}

TEST(sgi_is_released_whole_and_used_again) {
    bh_heap *heap = open_heap(0);
    for (unsigned mode = 0; mode < 4; mode++) {
        bh_sgi *pool = create(heap, mode);
        for (int round = 0; round < 3; round++) {
            CU_ASSERT_EQUAL(take(pool, blocks, 24, 9000), 9000);
            bh_sgi_free(pool, blocks[0], 24);
            CU_ASSERT_EQUAL(take(pool, blocks, 5000, 100), 100);
            bh_sgi_release(pool);
            CU_ASSERT_EQUAL(bh_sgi_held_bytes(pool), 0);
            CU_ASSERT(live_block_count(heap) < 10);
            CU_ASSERT_PTR_NULL(bh_sgi_check(pool));
        }
        bh_sgi_destroy(pool);
    }
    close_heap(heap);
}

static bool use_sgi(bh_heap *heap) {
    bh_sgi *pool = bh_sgi_create(heap, NULL);
    if (!pool)
        return false;
    size_t count = 0;
    for (; count < 2000 && (blocks[count] = stamp(bh_sgi_alloc(pool, count % 97), count % 97)); count++) {
        void *grown = bh_sgi_realloc(pool, blocks[count], count % 97, count % 97 + 60);
        if (!grown) {
            CU_ASSERT(errno == ENOMEM && is_stamped(blocks[count], count % 97));
            bh_sgi_free(pool, blocks[count], count % 97);
            break;
        }
        blocks[count] = stamp(grown, count % 97 + 60);
    }
    for (size_t i = 0; i < count; i++) {
        CU_ASSERT(is_stamped(blocks[i], i % 97 + 60));
        bh_sgi_free(pool, blocks[i], i % 97 + 60);
    }
    CU_ASSERT_PTR_NULL(bh_sgi_check(pool));
    bh_sgi_trim(pool);
    CU_ASSERT_EQUAL(bh_sgi_held_bytes(pool), 0);
    bh_sgi_destroy(pool);
    return count == 2000;
}

TEST(sgi_survives_each_failure) {
    sweep_failures(use_sgi);
}
