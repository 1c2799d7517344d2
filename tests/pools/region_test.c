#include "tests/pools/fixture.h"

static char log_text[16];

static void note(void *letter) {
    strncat(log_text, letter, 1);
}

static bool logged(const char *expected) {
    bool is_same = strcmp(log_text, expected) == 0;
    log_text[0] = '\0';
    return is_same;
}

static void add_note(bh_region *region, const char *letter) {
    CU_ASSERT_EQUAL(bh_region_add_cleanup(region, note, (void *)letter), 0);
}

TEST(region_gives_distinct_aligned_blocks) {
    static char *blocks[3000];
    bh_heap *heap = open_heap(0);
    bh_region *region = bh_region_create(heap, NULL);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < ARRAY_COUNT(blocks); i++) {
            size_t size_bytes = i % 100 ? i % 70 : i * 100, alignment = i % 7 ? 16 : bit_of(i % 15);
            blocks[i] = stamp(i % 7 ? bh_region_alloc(region, size_bytes)
                                    : bh_region_aligned_alloc(region, alignment, size_bytes),
                              size_bytes);
            CU_ASSERT(blocks[i] && (uintptr_t)blocks[i] % max_size(alignment, 16) == 0);
            CU_ASSERT(!i || blocks[i] != blocks[i - 1]);
        }
        for (size_t i = 0; i < ARRAY_COUNT(blocks); i++)
            CU_ASSERT(is_stamped(blocks[i], i % 100 ? i % 70 : i * 100));
        bh_region_reset(region);
    }
    CU_ASSERT_EQUAL(memcmp(bh_region_calloc(region, 10, 30), (char[300]){0}, 300), 0);
    CU_ASSERT_STRING_EQUAL(bh_region_strdup(region, "whole"), "whole");
    CU_ASSERT_STRING_EQUAL(bh_region_strndup(region, "partly", 4), "part");
    bh_region_destroy(region);
    close_heap(heap);
}

TEST(region_refuses_wrong_arguments_and_goes_on) {
    bh_region *region = bh_region_create(NULL, NULL);
    ASSERT_FAILS(bh_region_alloc(region, SIZE_MAX), NULL, ENOMEM);
    ASSERT_FAILS(bh_region_alloc(region, SIZE_MAX - 40), NULL, ENOMEM);
    ASSERT_FAILS(bh_region_calloc(region, SIZE_MAX / 2 + 2, 2), NULL, ENOMEM);
    ASSERT_FAILS(bh_region_aligned_alloc(region, bit_of(63), 1), NULL, ENOMEM);
    ASSERT_FAILS(bh_region_aligned_alloc(region, 24, 1), NULL, EINVAL);
    ASSERT_FAILS(bh_region_strdup(region, NULL), NULL, EINVAL);
    ASSERT_FAILS(bh_region_add_cleanup(region, NULL, NULL), -1, EINVAL);
    ASSERT_FAILS(bh_region_create_child(NULL), NULL, EINVAL);
    CU_ASSERT_PTR_NOT_NULL(bh_region_alloc(region, 1));
    bh_region_destroy(region);
    bh_region_destroy(NULL);
}

TEST(rewind_releases_only_what_came_after_the_mark) {
    bh_heap *heap = open_heap(0);
    bh_region *region = bh_region_create(heap, NULL), *other = bh_region_create(heap, NULL);
    void *kept = stamp(bh_region_alloc(region, 9000), 9000);
    add_note(region, "a");
    struct bh_region_mark mark = bh_region_get_mark(region);
    void *first = bh_region_alloc(region, 10);
    struct bh_region_mark near = bh_region_get_mark(region);
    add_note(region, "b");
    add_note(bh_region_create_child(region), "c");
    stamp(bh_region_alloc(region, MIB), MIB);
    struct bh_region_mark far = bh_region_get_mark(region);
    for (int round = 0; round < 2; round++) {
        CU_ASSERT_EQUAL(bh_region_rewind(region, mark), 0);
        CU_ASSERT(logged(round ? "" : "cb"));
        ASSERT_FAILS(bh_region_rewind(region, near), -1, EINVAL);
        ASSERT_FAILS(bh_region_rewind(region, far), -1, EINVAL);
        CU_ASSERT_PTR_EQUAL(bh_region_alloc(region, 10), first);
    }
    CU_ASSERT(is_stamped(kept, 9000));
    ASSERT_FAILS(bh_region_rewind(other, mark), -1, EINVAL);
    bh_region_reset(region);
    CU_ASSERT(logged("a"));
    ASSERT_FAILS(bh_region_rewind(region, mark), -1, EINVAL);
    bh_region_destroy(region);
    bh_region_destroy(other);
    close_heap(heap);
}

static void add_another(void *region) {
    add_note(region, "z");
}

TEST(cleanups_and_children_end_newest_first) {
    bh_heap *heap = open_heap(0);
    bh_region *root = bh_region_create(heap, NULL);
    add_note(root, "a");
    bh_region *early = bh_region_create_child(root), *child = bh_region_create_child(root);
    add_note(early, "e");
    add_note(child, "b");
    add_note(bh_region_create_child(child), "c");
    CU_ASSERT_EQUAL(bh_region_add_cleanup(root, add_another, root), 0);
    add_note(root, "d");
    bh_region_destroy(early);
    CU_ASSERT(logged("e"));
    bh_region_destroy(root);
    CU_ASSERT(logged("dzcba"));
    close_heap(heap);
}

TEST(children_nest_deeply) {
    bh_heap *heap = open_heap(0);
    bh_region *root = bh_region_create(heap, NULL), *leaf = root;
    for (int depth = 0; depth < 5000; depth++)
        leaf = bh_region_create_child(leaf);
    add_note(leaf, "a");
    bh_region_destroy(root);
    CU_ASSERT(logged("a"));
    close_heap(heap);
}

TEST(region_retains_no_more_than_it_is_told_and_reuses_that) {
    bh_heap *heap = open_heap(0);
    for (size_t retain_bytes = 1; retain_bytes <= 16 * MIB; retain_bytes *= 64) {
        bh_region *region = bh_region_create(heap, &(struct bh_region_options){retain_bytes});
        size_t empty_bytes = bh_region_held_bytes(region), full_bytes = 0;
        for (int round = 0; round < 3; round++) {
            for (size_t i = 0; i < 20000; i++)
                CU_ASSERT_FATAL(bh_region_alloc(region, 208) != NULL);
            full_bytes = bh_region_held_bytes(region);
            CU_ASSERT(full_bytes < (size_t)20000 * 208 * 9 / 8);
            bh_region_reset(region);
            CU_ASSERT(bh_region_held_bytes(region) <= empty_bytes + retain_bytes);
        }
        CU_ASSERT(retain_bytes < full_bytes || bh_region_held_bytes(region) == full_bytes);
        bh_region_destroy(region);
    }
    close_heap(heap);
}

static bool use_regions(bh_heap *heap) {
    bh_region *root = bh_region_create(heap, NULL), *region = root;
    size_t step = 0;
    for (; region && step < 300; step++) {
        if (!stamp(bh_region_alloc(region, step * 4), step * 4) ||
            (step == 100 && bh_region_add_cleanup(region, note, "a") != 0))
            break;
        if (step % 50 == 0)
            region = bh_region_create_child(region);
    }
    CU_ASSERT(step == 300 || errno == ENOMEM);
    bh_region_destroy(root);
    CU_ASSERT(logged(step > 100 ? "a" : ""));
    return step == 300;
}

TEST(region_survives_each_failure) {
    sweep_failures(use_regions);
}
