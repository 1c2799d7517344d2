#include "tests/pools/fixture.h"

#include <stdio.h>

enum kind { FIXED, SET, SGI, KIND_COUNT };

static const char *const free_names[] = {"bh_pool_free", "bh_pool_set_free", "bh_sgi_free"};

static struct {
    enum kind kind;
    size_t size_bytes;
    bool is_checked;
    bh_heap *heap;
    void *pool, *other;
    char *block;
} trial;

static void *create(void) {
    struct bh_pool_options pools[] = {{trial.size_bytes, 8, .checked = trial.is_checked},
                                      {2 * trial.size_bytes, .checked = trial.is_checked}};
    return trial.kind == FIXED ? (void *)bh_pool_create(trial.heap, pools)
           : trial.kind == SET
               ? (void *)bh_pool_set_create(trial.heap, pools, 2)
               : bh_sgi_create(trial.heap, &(struct bh_sgi_options){.checked = trial.is_checked});
}

static void *take(void *pool) {
    return trial.kind == FIXED ? bh_pool_alloc(pool)
           : trial.kind == SET ? bh_pool_set_alloc(pool, trial.size_bytes)
                               : bh_sgi_alloc(pool, trial.size_bytes);
}

static void give(void *block) {
    if (trial.kind == FIXED)
        bh_pool_free(trial.pool, block);
    else if (trial.kind == SET)
        bh_pool_set_free(trial.pool, block);
    else
        bh_sgi_free(trial.pool, block, trial.size_bytes);
}

static void trim(void) {
    (void)(trial.kind == FIXED ? bh_pool_trim(trial.pool)
           : trial.kind == SET ? bh_pool_set_trim(trial.pool)
                               : bh_sgi_trim(trial.pool));
}

/* `call` is NULL for the free of the trial's kind. */
static void expect(void (*body)(void *), const char *mistake, const char *call) {
    trial.heap = open_heap(0);
    trial.pool = create();
    trial.other = create();
    CU_ASSERT(take(trial.pool) && (trial.block = take(trial.pool)));
    char expected[96];
    (void)snprintf(expected, sizeof expected, "buddyheap: %s in %s", mistake,
                   call ? call : free_names[trial.kind]);
    const char *line = fake_os_catch(&fake, body, NULL);
    bool is_caught = line && strstr(line, expected) == line;
    if (!is_caught)
        printf("\nkind %d, %zu bytes, checked %d: expected %s, got %s\n", trial.kind, trial.size_bytes,
               trial.is_checked, expected, line ? line : "nothing");
    CU_ASSERT(is_caught);
    bh_heap_destroy(trial.heap);
    fake_os_destroy(&fake);
}

#define FOR_EACH_TRIAL                                                                                       \
    for (unsigned i = 0; (trial.kind = i % KIND_COUNT, trial.is_checked = i / KIND_COUNT % 2,                \
                         trial.size_bytes = (size_t[]){8, 48, 3000, 200000, 0}[i / KIND_COUNT / 2]);         \
         i++)

static bool is_from_the_heap(void) {
    return trial.is_checked || (trial.kind == SGI && trial.size_bytes > BH_SGI_MAX_BYTES);
}

#define BODY(name) static void name(__attribute__((unused)) void *unused)

BODY(free_twice) {
    void *another = take(trial.pool);
    give(trial.block);
    give(another);
    give(trial.block);
}

BODY(free_again_when_listed) {
    void *before = take(trial.pool), *after = take(trial.pool);
    give(before);
    give(trial.block);
    give(after);
    trim();
    give(trial.block);
}

TEST(double_free) {
    FOR_EACH_TRIAL {
        expect(free_twice, "double free", NULL);
        expect(free_again_when_listed, "double free", NULL);
    }
}

BODY(free_unaligned) {
    give(trial.block + 1);
}

BODY(free_middle) {
    give(trial.block + 32);
}

TEST(interior_pointer) {
    FOR_EACH_TRIAL {
        expect(free_unaligned, "interior pointer", NULL);
        if (trial.size_bytes > 32 && (trial.kind != SGI || is_from_the_heap()))
            expect(free_middle, "interior pointer", NULL);
    }
}

BODY(free_global) {
    give(&trial);
}

BODY(free_unmapped) {
    static void *volatile unmapped = (void *)4096;
    give(unmapped);
}

TEST(foreign_pointer) {
    FOR_EACH_TRIAL {
        expect(free_global, "foreign pointer", NULL);
        expect(free_unmapped, "foreign pointer", NULL);
    }
}

BODY(free_other_pools) {
    CU_ASSERT_PTR_NOT_NULL(take(trial.other));
    give(take(trial.other));
}

BODY(free_heaps) {
    give(bh_heap_malloc(trial.heap, trial.size_bytes));
}

TEST(wrong_pool) {
    FOR_EACH_TRIAL {
        expect(free_other_pools, "wrong heap or pool", NULL);
        expect(free_heaps, "wrong heap or pool", NULL);
    }
}

static size_t written_offset;

BODY(write_when_stacked) {
    give(trial.block);
    trial.block[written_offset] ^= 8;
    CU_ASSERT_PTR_NULL(take(trial.pool));
}

BODY(write_when_listed) {
    give(trial.block);
    trim();
    trial.block[written_offset] ^= 8;
    for (int i = 0; i < 1000; i++)
        CU_ASSERT_PTR_NOT_NULL(take(trial.pool));
}

TEST(write_after_free) {
    FOR_EACH_TRIAL {
        for (written_offset = 0;
             trial.size_bytes < 64 * KIB && written_offset < (is_from_the_heap() ? 16 : 8);
             written_offset++) {
            expect(write_when_stacked, "write after free", "");
            if (!is_from_the_heap())
                expect(write_when_listed, "write after free", "");
        }
    }
}

BODY(free_as_larger) {
    bh_sgi_free(trial.pool, trial.block, trial.size_bytes + (is_from_the_heap() ? 8 : BH_SGI_MAX_BYTES));
}

BODY(free_as_small) {
    bh_sgi_free(trial.pool, trial.block, 16);
}

BODY(realloc_freed) {
    give(trial.block);
    CU_ASSERT_PTR_NULL(bh_sgi_realloc(trial.pool, trial.block, trial.size_bytes, trial.size_bytes));
}

TEST(wrong_size_and_realloc_of_a_freed_block) {
    FOR_EACH_TRIAL {
        if (trial.kind != SGI)
            continue;
        expect(free_as_larger, "wrong size", NULL);
        if (is_from_the_heap())
            expect(free_as_small, "wrong size", NULL);
        expect(realloc_freed, "use after free", "bh_sgi_realloc");
    }
}

BODY(write_to_free_block) {
    give(trial.block);
    trial.block[0] ^= 8;
    CU_ASSERT_PTR_NOT_NULL(bh_pool_check(trial.pool));
    trim();
}

TEST(check_finds_a_block_that_was_written_to) {
    trial.kind = FIXED, trial.size_bytes = 32, trial.is_checked = false;
    expect(write_to_free_block, "write after free", "bh_pool_trim");
}

BODY(free_first_block_to_the_heap) {
    bh_heap_free(trial.heap, take(trial.other));
}

TEST(heap_refuses_a_pools_block) {
    FOR_EACH_TRIAL {
        if (!is_from_the_heap())
            expect(free_first_block_to_the_heap, "interior pointer", "bh_heap_free");
    }
}

BODY(write_after_a_burst) {
    static char *blocks[5000];
    bh_pool *pool = bh_pool_create(trial.heap, &(struct bh_pool_options){32, .count = ARRAY_COUNT(blocks)});
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++)
        blocks[i] = bh_pool_alloc(pool);
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++)
        bh_pool_free(pool, blocks[i]);
    blocks[written_offset][0] ^= 8;
    CU_ASSERT_PTR_NOT_NULL(bh_pool_check(pool));
    for (size_t i = 0; i < 2 * ARRAY_COUNT(blocks); i++)
        CU_ASSERT(bh_pool_alloc(pool) != blocks[written_offset]);
}

TEST(write_to_a_block_that_has_left_the_threads_cache) {
    trial.kind = FIXED, trial.size_bytes = 32, trial.is_checked = false;
    for (written_offset = 4800; written_offset < 4850; written_offset++)
        expect(write_after_a_burst, "write after free", "bh_pool_alloc");
}
