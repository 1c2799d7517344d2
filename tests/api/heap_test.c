#include "tests/api/fixture.h"

#include "allocator/api/debugger.h"
#include "allocator/api/registry.h"

#include <stdlib.h>
#include <string.h>

TEST(wrong_options_are_refused) {
    static char memory[BH_HEAP_MIN_BYTES];
    char long_name[BH_NAME_MAX_BYTES + 2] = {0};
    memset(long_name, 'x', BH_NAME_MAX_BYTES + 1);
    const struct bh_heap_options wrong[] = {
        {.name = long_name},
        {.fit = (enum bh_fit)3},
        {.limit_bytes = BH_HEAP_MIN_BYTES - 1},
        {.memory_bytes = sizeof memory},
        {.memory = memory},
        {.memory = memory, .memory_bytes = sizeof memory - 1},
        {.memory = memory, .memory_bytes = SIZE_MAX},
        {.memory = memory, .memory_bytes = sizeof memory, .limit_bytes = MIB},
    };
    for (size_t i = 0; i < ARRAY_COUNT(wrong); i++)
        CU_ASSERT(FAILS_WITH(EINVAL, bh_heap_create(&wrong[i])));
    bh_heap *heap = bh_heap_create(&(struct bh_heap_options){.name = long_name + 1});
    CU_ASSERT_STRING_EQUAL(bh_heap_name(heap), long_name + 1);
    close_heap(heap);
}

TEST(wrong_requests_leave_the_heap_usable) {
    FOR_EACH_KIND(kind) {
        bh_heap *heap = open_heap(kind, MIB, (struct bh_heap_options){0});
        char *block = memset(bh_heap_malloc(heap, 100), 7, 100);
        CU_ASSERT(FAILS_WITH(ENOMEM, bh_heap_malloc(heap, SIZE_MAX)));
        CU_ASSERT(FAILS_WITH(ENOMEM, bh_heap_malloc(heap, PTRDIFF_MAX)));
        CU_ASSERT(FAILS_WITH(ENOMEM, bh_heap_calloc(heap, SIZE_MAX / 2, 3)));
        CU_ASSERT(FAILS_WITH(ENOMEM, bh_heap_realloc(heap, block, 2 * MIB)));
        CU_ASSERT(FAILS_WITH(ENOMEM, bh_heap_good_size(heap, SIZE_MAX)));
        CU_ASSERT(FAILS_WITH(EINVAL, bh_heap_aligned_alloc(heap, 48, 1)));
        CU_ASSERT(FAILS_WITH(EINVAL, bh_heap_walk(heap, NULL, NULL)));
        CU_ASSERT(FAILS_WITH(EINVAL, bh_heap_set_limit(heap, 1) != -1));
        bh_heap_free(heap, NULL);
        bh_heap_free_sized(heap, NULL, 1);
        CU_ASSERT_EQUAL(bh_heap_usable_size(heap, NULL), 0);
        CU_ASSERT(is_filled(block, 7, 100));
        CU_ASSERT_PTR_NULL(bh_heap_realloc(heap, block, 0));
        CU_ASSERT_EQUAL(count_live(heap), 0);
        close_heap(heap);
    }
}

static void exercise(bh_heap *heap) {
    enum { COUNT = 64 };
    char *blocks[COUNT] = {0};
    size_t sizes[COUNT] = {0};
    unsigned seed = 1;
    for (int step = 0; step < 2000; step++) {
        int i = rand_r(&seed) % COUNT;
        size_t size_bytes = random_size(&seed, 18), alignment = (size_t)1 << step % 14;
        CU_ASSERT(is_filled(blocks[i], i, sizes[i]));
        if (step % 3 == 0) {
            blocks[i] = bh_heap_realloc(heap, blocks[i], size_bytes);
            CU_ASSERT(is_filled(blocks[i], i, min_size(sizes[i], size_bytes)));
        } else if (step % 3 == 1) {
            bh_heap_free(heap, blocks[i]);
            blocks[i] = bh_heap_calloc(heap, size_bytes, 1);
            CU_ASSERT(is_filled(blocks[i], 0, size_bytes));
            CU_ASSERT_EQUAL(bh_heap_usable_size(heap, blocks[i]), bh_heap_good_size(heap, size_bytes));
        } else {
            bh_heap_free_sized(heap, bh_heap_malloc(heap, size_bytes), size_bytes);
            bh_heap_free(heap, blocks[i]);
            blocks[i] = bh_heap_aligned_alloc(heap, alignment, size_bytes);
            CU_ASSERT_EQUAL((uintptr_t)blocks[i] % alignment, 0);
        }
        sizes[i] = bh_heap_usable_size(heap, blocks[i]);
        CU_ASSERT_FATAL(sizes[i] >= size_bytes);
        memset(blocks[i], i, sizes[i]);
    }
    bh_heap_free_batch(heap, (void **)blocks, COUNT);
}

TEST(the_malloc_family_works_on_every_kind_of_heap) {
    FOR_EACH_KIND(kind) {
        bh_heap *heap = open_heap(kind, 8 * MIB, (struct bh_heap_options){0});
        exercise(heap);
        CU_ASSERT_EQUAL(count_live(heap), 0);
        close_heap(heap);
    }
    exercise(NULL);
    CU_ASSERT_PTR_NULL(bh_heap_check(NULL));
}

TEST(a_limit_is_hard_and_mostly_usable) {
    const size_t limits[] = {BH_HEAP_MIN_BYTES, MIB};
    for (size_t i = 0; i < ARRAY_COUNT(limits); i++)
        FOR_EACH_KIND(kind) {
            bh_heap *heap = open_heap(kind, limits[i], (struct bh_heap_options){0});
            /* What one size has freed serves the next. */
            for (size_t size_bytes = 240; size_bytes < 4000; size_bytes = size_bytes * 3 + 64) {
                static void *blocks[MIB / 240];
                errno = 0;
                size_t count = bh_heap_malloc_batch(heap, size_bytes, blocks, ARRAY_COUNT(blocks));
                CU_ASSERT_EQUAL(errno, ENOMEM);
                CU_ASSERT(count * size_bytes >= limits[i] / (i ? 10 : 16) * 7);
                CU_ASSERT(footprint_of(heap) <= limits[i]);
                CU_ASSERT_EQUAL(count_live(heap), count);
                bh_heap_free_batch(heap, blocks, count);
            }
            close_heap(heap);
        }
}

TEST(a_full_heap_still_shrinks_a_block) {
    FOR_EACH_KIND(kind) {
        bh_heap *heap = open_heap(kind, MIB, (struct bh_heap_options){0});
        char *block = memset(bh_heap_malloc(heap, 900), 7, 900);
        while (bh_heap_malloc(heap, 500)) {
        }
        block = bh_heap_realloc(heap, block, 500);
        CU_ASSERT_PTR_NOT_NULL_FATAL(block);
        CU_ASSERT(is_filled(block, 7, 500));
        bh_heap_free_sized(heap, block, 500);
        close_heap(heap);
    }
}

TEST(a_limit_can_change) {
    bh_heap *heap = open_heap(KIND_SHARED, MIB, (struct bh_heap_options){0});
    CU_ASSERT_PTR_NULL(bh_heap_malloc(heap, 2 * MIB));
    CU_ASSERT_EQUAL(bh_heap_set_limit(heap, 0), 0);
    void *block = memset(bh_heap_malloc(heap, 2 * MIB), 1, 2 * MIB);
    CU_ASSERT_EQUAL(bh_heap_set_limit(heap, MIB), 0);
    CU_ASSERT_PTR_NULL(bh_heap_malloc(heap, MIB / 2));
    CU_ASSERT(is_filled(block, 1, 2 * MIB));
    close_heap(heap);
}

struct victim {
    bh_heap *heap;
    void *block;
    size_t call_count;
};

static bool evict_victim(size_t size_bytes, void *context) {
    struct victim *victim = context;
    bool had_one = victim->block && size_bytes >= 600 * KIB;
    bh_heap_free(victim->heap, victim->block);
    victim->block = NULL;
    victim->call_count++;
    return had_one;
}

TEST(the_handler_makes_room_or_gives_up) {
    FOR_EACH_KIND(kind) {
        struct victim victim = {0};
        victim.heap = open_heap(
            kind, MIB, (struct bh_heap_options){.oom_handler = evict_victim, .oom_context = &victim});
        victim.block = bh_heap_malloc(victim.heap, 600 * KIB);
        CU_ASSERT_PTR_NOT_NULL(bh_heap_malloc(victim.heap, 600 * KIB));
        CU_ASSERT_EQUAL(victim.call_count, 1);
        CU_ASSERT(FAILS_WITH(ENOMEM, bh_heap_malloc(victim.heap, 600 * KIB)));
        CU_ASSERT_EQUAL(victim.call_count, 2);
        close_heap(victim.heap);
    }
}

TEST(the_fit_policy_chooses_the_hole) {
    const size_t hole_sizes[] = {4000, 3000, 6000};
    const size_t chosen[] = {[BH_FIT_FIRST] = 0, [BH_FIT_BEST] = 1, [BH_FIT_WORST] = 2};
    for (enum bh_fit fit = BH_FIT_BEST; fit <= BH_FIT_WORST; fit++) {
        bh_heap *heap = open_heap(KIND_IN_MEMORY, MIB, (struct bh_heap_options){.fit = fit});
        void *holes[3];
        for (size_t i = 0; i < 3; i++) {
            holes[i] = bh_heap_malloc(heap, hole_sizes[i]);
            CU_ASSERT_PTR_NOT_NULL(bh_heap_malloc(heap, 8000));
        }
        bh_heap_free_batch(heap, holes, 3);
        CU_ASSERT(free_page_count(heap));
        CU_ASSERT_PTR_EQUAL(bh_heap_malloc(heap, 2900), holes[chosen[fit]]);
        close_heap(heap);
    }
}

TEST(a_heap_stays_inside_its_memory_at_any_alignment) {
    static char memory[BH_HEAP_MIN_BYTES + 8 * KIB];
    for (size_t offset = 1; offset < 5 * KIB; offset += 331) {
        char *start = memset(memory, 0x5a, sizeof memory) + offset, *end = start + BH_HEAP_MIN_BYTES;
        bh_heap *heap = bh_heap_create(&(struct bh_heap_options){
            .memory = start, .memory_bytes = BH_HEAP_MIN_BYTES, .single_threaded = offset % 2});
        for (char *block; (block = bh_heap_calloc(heap, 1, 500));)
            CU_ASSERT(block >= start && block + 500 <= end && is_filled(block, 0, 500));
        close_heap(heap);
        CU_ASSERT(is_filled(memory, 0x5a, offset) && is_filled(end, 0x5a, 8 * KIB - offset));
    }
}

TEST(a_new_heap_inherits_nothing_from_a_destroyed_one) {
    static char memory[MIB];
    for (unsigned round = 0; round < 12; round++) {
        bool is_in_memory = round >= 8;
        bh_heap *heap = bh_heap_create(&(struct bh_heap_options){.name = round % 2 ? "odd" : NULL,
                                                                 .single_threaded = round % 3 || is_in_memory,
                                                                 .memory = is_in_memory ? memory : NULL,
                                                                 .memory_bytes = is_in_memory ? MIB : 0});
        CU_ASSERT_STRING_EQUAL(bh_heap_name(heap), round % 2 ? "odd" : "");
        CU_ASSERT_EQUAL(count_live(heap), 0);
        unsigned seed = round / 2;
        for (unsigned i = 0; i < 200; i++) {
            size_t size_bytes = random_size(&seed, is_in_memory ? 12 : 19);
            void *block = bh_heap_calloc(heap, 1, size_bytes);
            CU_ASSERT_FATAL(block && is_filled(block, 0, size_bytes));
            memset(block, 1, size_bytes);
            if (i % 2 == round % 2)
                bh_heap_free(heap, block);
        }
        bh_heap_set_limit(heap, 64 * MIB);
        close_heap(heap);
    }
}

static bool free_if_marked(void *block, size_t usable_bytes, void *heap) {
    CU_ASSERT_EQUAL(usable_bytes, bh_heap_usable_size(heap, block));
    if (*(char *)block)
        bh_heap_free(heap, block);
    return true;
}

static bool stop_at_once(void *block, size_t usable_bytes, void *count) {
    (void)block, (void)usable_bytes;
    return !++*(size_t *)count;
}

TEST(a_walk_visits_each_live_block_once_and_may_free_it) {
    bh_heap *heap = bh_heap_create(NULL);
    unsigned seed = 2;
    size_t stop_count = 0;
    for (int i = 0; i < 1000; i++) {
        *(char *)bh_heap_malloc(heap, i < 4 ? 9 * MIB : random_size(&seed, 16)) = (char)(i % 2);
        bh_heap_free(heap, bh_heap_malloc(heap, random_size(&seed, 16)));
    }
    CU_ASSERT_EQUAL(count_live(heap), 1000);
    CU_ASSERT(!bh_heap_walk(heap, stop_at_once, &stop_count) && stop_count == 1);
    CU_ASSERT(bh_heap_walk(heap, free_if_marked, heap));
    CU_ASSERT_EQUAL(count_live(heap), 500);
    close_heap(heap);
}

TEST(the_check_finds_damage) {
    static char memory[MIB];
    bh_heap *heap = bh_heap_create(&(struct bh_heap_options){.memory = memory, .memory_bytes = MIB});
    CU_ASSERT_PTR_NULL(bh_heap_check(heap));
    heap->instance.heap.zones[0]->out_counts[FIRST_FIT_BIN]++;
    CU_ASSERT_PTR_NOT_NULL(bh_heap_check(heap));
    bh_heap_destroy(heap);
}

TEST(the_process_heap_takes_options_and_a_handler) {
    CU_ASSERT(FAILS_WITH(EINVAL, bh_configure(NULL) != -1));
    CU_ASSERT(FAILS_WITH(EINVAL, bh_heap_set_limit(NULL, MIB) != -1));
    if (debugger_is_present())
        return;
    struct victim victim = {.block = bh_heap_malloc(NULL, 12 * MIB)};
    CU_ASSERT_EQUAL(bh_configure("limit = 20 MiB"), 0);
    bh_set_oom_handler(evict_victim, &victim);
    void *block = bh_heap_malloc(NULL, 12 * MIB);
    CU_ASSERT(block && victim.call_count == 1);
    bh_set_oom_handler(NULL, NULL);
    CU_ASSERT(FAILS_WITH(ENOMEM, bh_heap_malloc(NULL, 12 * MIB)));
    CU_ASSERT_EQUAL(bh_configure("limit=none"), 0);
    bh_heap_free(NULL, block);
}
