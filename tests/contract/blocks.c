/* malloc, calloc, realloc and free: results, sizes and failures. */
#include <string.h>

#include "tests/contract/harness/blocks.h"

/* Every size up to 2 KiB, then steps of about 3 %. */
static size_t next_size(size_t size_bytes) {
    return size_bytes + (size_bytes < 2 * KIB ? 1 : size_bytes / 32 + 1);
}

SCENARIO(every_block_is_16_byte_aligned) {
    void *grown = NULL;
    for (size_t size_bytes = 1; size_bytes < 10 * MIB; size_bytes = next_size(size_bytes)) {
        void *blocks[] = {malloc(size_bytes), calloc(size_bytes, 1), reallocarray(NULL, size_bytes, 1),
                          aligned_alloc(1, size_bytes), memalign(8, size_bytes)};
        for (size_t i = 0; i < COUNT_OF(blocks); i++) {
            REQUIRE(is_aligned(blocks[i], 16));
            REQUIRE(malloc_usable_size(blocks[i]) >= size_bytes);
            free(blocks[i]);
        }
        grown = realloc(grown, size_bytes);
        REQUIRE(is_aligned(grown, 16));
    }
    free(grown);
}

SCENARIO(zero_size_requests_give_unique_pointers) {
    size_t zero = opaque_size(0);
    void *blocks[] = {malloc(zero),
                      malloc(zero),
                      calloc(zero, 8),
                      calloc(8, zero),
                      calloc(zero, opaque_size(SIZE_MAX)),
                      realloc(NULL, zero),
                      memalign(64, zero),
                      reallocarray(NULL, zero, 8),
                      valloc(zero),
                      aligned_alloc(4 * KIB, zero),
                      valloc(zero),
                      aligned_alloc(MIB, zero)};
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        REQUIRE(is_aligned(blocks[i], 16));
        for (size_t j = 0; j < i; j++)
            REQUIRE(blocks[i] != blocks[j]);
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        free(blocks[i]);
}

/* That it frees is shown in mistakes.c, where freeing the block again is caught. */
SCENARIO(realloc_to_zero_gives_null_and_keeps_errno, .shapes = EDGE_SHAPES) {
    void *first = allocate(shape);
    void *second = allocate(shape);
    errno = UNTOUCHED_ERRNO;
    REQUIRE(realloc(first, opaque_size(0)) == NULL);
    REQUIRE(reallocarray(second, opaque_size(0), 8) == NULL);
    REQUIRE(errno == UNTOUCHED_ERRNO);
}

SCENARIO(null_is_accepted) {
    errno = UNTOUCHED_ERRNO;
    REQUIRE(malloc_usable_size(NULL) == 0);
    free(NULL);
    free_sized(NULL, 0);
    free_sized(NULL, 100);
    free_aligned_sized(NULL, 64, 100);
    REQUIRE(errno == UNTOUCHED_ERRNO);
}

/* Above PTRDIFF_MAX, apt to wrap when rounded to 16 bytes, a page or an arena, or just beyond any machine. */
static const size_t impossible_sizes[] = {
    SIZE_MAX,
    SIZE_MAX - 14,
    SIZE_MAX - 4 * KIB + 2,
    SIZE_MAX - 64 * KIB,
    SIZE_MAX - 16 * MIB,
    SIZE_MAX - GIB + 2,
    (size_t)PTRDIFF_MAX + 1,
    PTRDIFF_MAX,
    (size_t)1 << 60,
};

static const size_t overflowing_products[][2] = {
    {SIZE_MAX, 2}, {SIZE_MAX, SIZE_MAX}, {4 * GIB, 4 * GIB}, {SIZE_MAX / 16 + 2, 16}, {4 * GIB, 2 * GIB},
};

SCENARIO(impossible_sizes_give_enomem) {
    for (size_t i = 0; i < COUNT_OF(impossible_sizes); i++) {
        size_t size_bytes = opaque_size(impossible_sizes[i]);
        REQUIRE_REFUSED(malloc(size_bytes), ENOMEM);
        REQUIRE_REFUSED(calloc(1, size_bytes), ENOMEM);
        REQUIRE_REFUSED(realloc(NULL, size_bytes), ENOMEM);
        REQUIRE_REFUSED(valloc(size_bytes), ENOMEM);
        for (size_t alignment_bytes = 8; alignment_bytes <= GIB; alignment_bytes *= 8) {
            void *block = NULL;
            REQUIRE_REFUSED(aligned_alloc(alignment_bytes, size_bytes), ENOMEM);
            REQUIRE_REFUSED(memalign(alignment_bytes, size_bytes), ENOMEM);
            REQUIRE(posix_memalign(&block, alignment_bytes, size_bytes) == ENOMEM);
        }
    }
    exercise_heap();
}

SCENARIO(overflowing_products_give_enomem) {
    for (size_t i = 0; i < COUNT_OF(overflowing_products); i++) {
        size_t left = opaque_size(overflowing_products[i][0]);
        size_t right = overflowing_products[i][1];
        REQUIRE_REFUSED(calloc(left, right), ENOMEM);
        REQUIRE_REFUSED(calloc(right, left), ENOMEM);
        REQUIRE_REFUSED(reallocarray(NULL, left, right), ENOMEM);
    }
}

SCENARIO(failed_realloc_leaves_the_block_whole, .shapes = EDGE_SHAPES) {
    void *block = allocate(shape);
    size_t usable_bytes = malloc_usable_size(block);
    fill(block, usable_bytes, 1);
    for (size_t i = 0; i < COUNT_OF(impossible_sizes); i++)
        REQUIRE_REFUSED(realloc(opaque(block), opaque_size(impossible_sizes[i])), ENOMEM);
    for (size_t i = 0; i < COUNT_OF(overflowing_products); i++) {
        const size_t *factors = overflowing_products[i];
        REQUIRE_REFUSED(reallocarray(opaque(block), opaque_size(factors[0]), factors[1]), ENOMEM);
    }
    REQUIRE(malloc_usable_size(block) == usable_bytes);
    REQUIRE(holds_fill(block, usable_bytes, 1));
    free(block);
}

SCENARIO(sized_free_takes_the_size_asked_for) {
    errno = UNTOUCHED_ERRNO;
    for (size_t size_bytes = 0; size_bytes < 20 * MIB; size_bytes = next_size(size_bytes)) {
        free_sized(allocate_bytes(size_bytes), size_bytes);
        free_sized(calloc(size_bytes, 1), size_bytes);
    }
    REQUIRE(errno == UNTOUCHED_ERRNO);
}

SCENARIO(sized_free_takes_the_size_last_given_to_realloc, .shapes = EDGE_SHAPES) {
    for (size_t size_bytes = 1; size_bytes < 20 * MIB; size_bytes += size_bytes / 4 + 1) {
        void *block = realloc(allocate(shape), size_bytes);
        REQUIRE(block);
        free_sized(block, size_bytes);
    }
}

SCENARIO(usable_size_is_writable_and_kept_by_realloc, .shapes = EDGE_SHAPES) {
    void *blocks[3];
    size_t usable_bytes[COUNT_OF(blocks)];
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = allocate(shape);
        usable_bytes[i] = malloc_usable_size(blocks[i]);
        REQUIRE(usable_bytes[i] >= shape.size_bytes);
        fill(blocks[i], usable_bytes[i], i);
    }
    size_t new_sizes[] = {usable_bytes[0], usable_bytes[1] + 1, usable_bytes[2] * 3};
    for (size_t i = 0; i < COUNT_OF(blocks); i++) {
        blocks[i] = realloc(blocks[i], new_sizes[i]);
        REQUIRE(blocks[i] && holds_fill(blocks[i], usable_bytes[i], i));
    }
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        free(blocks[i]);
}

SCENARIO(shrinking_keeps_the_start, .shapes = EDGE_SHAPES) {
    void *block = allocate(shape);
    fill(block, shape.size_bytes, 2);
    for (size_t size_bytes = shape.size_bytes; size_bytes > 0; size_bytes = size_bytes * 2 / 3) {
        block = realloc(block, size_bytes);
        REQUIRE(block && holds_fill(block, size_bytes, 2));
    }
    free(block);
}

SCENARIO(large_blocks_waste_under_an_eighth) {
    /* Each request is a byte more than the last block could hold, which is the worst case. */
    for (size_t size_bytes = 64 * KIB + 1; size_bytes < 20 * MIB;) {
        void *block = allocate_bytes(size_bytes);
        size_t usable_bytes = malloc_usable_size(block);
        REQUIRE_BELOW(usable_bytes - size_bytes, size_bytes / 8);
        free(block);
        size_bytes = usable_bytes + 1;
    }
}

static void require_calloc_zero_after(struct shape shape, bool trim) {
    enum { MAX_BLOCKS = 2000 };
    size_t count = 2 + 4 * MIB / (shape.size_bytes + shape.alignment_bytes);
    count = count < MAX_BLOCKS ? count : MAX_BLOCKS;
    void *blocks[MAX_BLOCKS];
    for (size_t i = 0; i < count; i++)
        blocks[i] = memset(allocate(shape), 0xff, shape.size_bytes);
    /* A few stay, so that some purged pages lie between live blocks. */
    for (size_t i = 0; i < count; i++) {
        if (i % 500 != 0)
            free(blocks[i]);
    }
    if (trim)
        malloc_trim(0);
    for (size_t i = 0; i < count; i++) {
        void *block = calloc(1, shape.size_bytes);
        REQUIRE(block && is_zero(block, shape.size_bytes));
    }
}

SCENARIO(calloc_is_zero_after_reuse, .shapes = EDGE_SHAPES) {
    require_calloc_zero_after(shape, false);
}

SCENARIO(calloc_is_zero_after_a_purge, .shapes = EDGE_SHAPES) {
    require_calloc_zero_after(shape, true);
}
