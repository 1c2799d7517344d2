/* Heaps on the fake os: failing calls, and time that passes. */
#include "tests/api/fixture.h"

#include "allocator/api/lifetime.h"
#include "fuzz/fake_os.h"

#include <string.h>

static struct fake_os fake;

/* NULL is right only if a call has been made to fail. */
static void *expect(void *block) {
    CU_ASSERT(block || (fake.fault_count && errno == ENOMEM));
    return block;
}

static void use_blocks(bh_heap *heap) {
    const size_t sizes[] = {24, 3000, 200 * KIB, 7 * MIB, 9 * MIB, 20 * MIB, 100};
    char *block = NULL;
    for (size_t i = 0; i < ARRAY_COUNT(sizes); i++) {
        expect(bh_heap_aligned_alloc(heap, 8 * KIB, sizes[i]));
        char *moved = expect(bh_heap_realloc(heap, block, sizes[i]));
        CU_ASSERT(!block || is_filled(moved ? moved : block, 9, 24));
        block = moved ? memset(moved, 9, 24) : block;
        bh_heap_trim(heap);
    }
}

static void use_pages(bh_heap *heap) {
    for (unsigned order = 0; order < 14; order += 3) {
        expect(bh_pages_alloc_exact(heap, 2000));
        bh_pages_free(heap, expect(bh_pages_alloc(heap, order)), order);
    }
}

static void use_batches(bh_heap *heap) {
    void *blocks[20];
    size_t count = bh_heap_malloc_batch(heap, 4 * MIB, blocks, ARRAY_COUNT(blocks));
    expect(count == ARRAY_COUNT(blocks) ? blocks : NULL);
    CU_ASSERT_EQUAL(count_live(heap), count);
    bh_heap_free_batch(heap, blocks, count);
    CU_ASSERT_EQUAL(count_live(heap), 0);
}

/* The blocks fill an arena, so that moving them has to map another. */
static void use_moving(bh_heap *heap) {
    void *blocks[1700];
    size_t count = bh_heap_malloc_batch(heap, 18 * KIB, blocks, ARRAY_COUNT(blocks));
    for (size_t i = 0; i < count; i++)
        if (i % 10)
            bh_heap_free(heap, blocks[i]);
    for (size_t i = 0; i < count; i += 10)
        CU_ASSERT(is_filled(bh_heap_move(heap, memset(blocks[i], 5, 64)), 5, 64));
    CU_ASSERT_EQUAL(count_live(heap), (count + 9) / 10);
}

/* Fails the Nth call of these kinds, and on every other round all that follow, for each N. */
static void sweep(void (*use)(bh_heap *), unsigned calls) {
    size_t round = 0;
    fake_os_init(&fake, 4 * KIB);
    for (bool has_failed = true; has_failed; round++) {
        fake.fault_count = 0;
        fake_os_fail(&fake, calls, round / 2, round % 2 ? SIZE_MAX : 1);
        bh_heap *heap =
            expect(lifetime_create_on(&fake.os, &(struct bh_heap_options){.single_threaded = round / 2 % 2}));
        if (heap) {
            use(heap);
            fake_os_fail(&fake, 0, 0, 0);
            CU_ASSERT_PTR_NOT_NULL(bh_heap_malloc(heap, 100));
            close_heap(heap);
        }
        CU_ASSERT_EQUAL(fake.mappings.total_bytes, 0);
        has_failed = fake.fault_count;
    }
    fake_os_destroy(&fake);
    CU_ASSERT(round > 6);
}

TEST(blocks_survive_each_failing_call) {
    sweep(use_blocks, FAKE_ANY);
}

TEST(pages_survive_each_failing_call) {
    sweep(use_pages, FAKE_ANY);
}

TEST(batches_survive_each_failing_call) {
    sweep(use_batches, FAKE_ANY);
}

TEST(moving_survives_each_failing_call) {
    sweep(use_moving, FAKE_MAP);
}

TEST(an_idle_heap_is_purged_by_those_in_use) {
    fake_os_init(&fake, 4 * KIB);
    registry.swept_ns = fake.now_ns;
    bh_heap *idle = lifetime_create_on(&fake.os, &(struct bh_heap_options){.single_threaded = true});
    bh_heap *busy = lifetime_create_on(&fake.os, &(struct bh_heap_options){0});
    for (int round = 0; round < 4; round++)
        bh_heap_free(idle, bh_heap_malloc(idle, 6 * MIB));
    CU_ASSERT(footprint_of(idle) >= 6 * MIB);
    for (int tick = 0; tick < 30; tick++, fake.now_ns += TICK_NS)
        bh_heap_free(busy, bh_heap_malloc(busy, 4 * MIB));
    CU_ASSERT(footprint_of(idle) < MIB);
    close_heap(idle);
    close_heap(busy);
    fake_os_destroy(&fake);
}
