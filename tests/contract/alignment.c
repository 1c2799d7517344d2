/* aligned_alloc, posix_memalign, memalign and valloc. */
#include <unistd.h>

#include "tests/contract/harness/blocks.h"

static const size_t sizes[] = {0, 1, 100, KIB, 5000, 64 * KIB, 300 * KIB + 1, 9 * MIB};
static const size_t not_powers_of_two[] = {0, 3, 12, 24, 48, 4097, 3 * MIB, SIZE_MAX, SIZE_MAX / 2};

SCENARIO(aligned_alloc_takes_any_power_of_two_and_size) {
    for (size_t alignment_bytes = 1; alignment_bytes <= GIB; alignment_bytes *= 2) {
        /* Several at once, as the first may be aligned by luck. */
        void *blocks[COUNT_OF(sizes)][3];
        for (size_t i = 0; i < COUNT_OF(sizes) * 3; i++) {
            char *block = blocks[i / 3][i % 3] = aligned_alloc(alignment_bytes, sizes[i / 3]);
            REQUIRE(is_aligned(block, alignment_bytes));
            size_t usable_bytes = malloc_usable_size(block);
            REQUIRE(usable_bytes >= sizes[i / 3]);
            if (usable_bytes > 0)
                block[0] = block[usable_bytes - 1] = 1;
        }
        errno = UNTOUCHED_ERRNO;
        for (size_t i = 0; i < COUNT_OF(sizes) * 3; i++)
            free_aligned_sized(blocks[i / 3][i % 3], alignment_bytes, sizes[i / 3]);
        REQUIRE(errno == UNTOUCHED_ERRNO);
    }
}

SCENARIO(aligned_alloc_refuses_other_alignments) {
    for (size_t i = 0; i < COUNT_OF(not_powers_of_two); i++)
        REQUIRE_REFUSED(aligned_alloc(opaque_size(not_powers_of_two[i]), 96), EINVAL);
}

SCENARIO(aligned_blocks_can_be_reallocated) {
    for (size_t alignment_bytes = 32; alignment_bytes <= GIB; alignment_bytes *= 2) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            size_t kept_bytes = sizes[i] < 100 * KIB ? sizes[i] : 100 * KIB;
            void *block = memalign(alignment_bytes, sizes[i]);
            REQUIRE(is_aligned(block, alignment_bytes));
            fill(block, kept_bytes, i);
            block = realloc(block, sizes[i] + 2000);
            REQUIRE(block && holds_fill(block, kept_bytes, i));
            block = realloc(block, kept_bytes / 2 + 1);
            REQUIRE(block && holds_fill(block, kept_bytes / 2, i));
            free(block);
        }
    }
}

SCENARIO(posix_memalign_aligns_and_keeps_errno) {
    for (size_t alignment_bytes = sizeof(void *); alignment_bytes <= GIB; alignment_bytes *= 2) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            void *block = NULL;
            errno = UNTOUCHED_ERRNO;
            REQUIRE(posix_memalign(&block, alignment_bytes, sizes[i]) == 0);
            REQUIRE(is_aligned(block, alignment_bytes));
            free(block);
            REQUIRE(errno == UNTOUCHED_ERRNO);
        }
    }
}

static void require_posix_memalign_error(size_t alignment_bytes, size_t size_bytes, int error) {
    void *output = &output;
    errno = UNTOUCHED_ERRNO;
    REQUIRE(posix_memalign(&output, alignment_bytes, size_bytes) == error);
    REQUIRE(output == &output);
    REQUIRE(errno == UNTOUCHED_ERRNO);
}

SCENARIO(posix_memalign_fails_without_side_effects) {
    for (size_t i = 0; i < COUNT_OF(not_powers_of_two); i++)
        require_posix_memalign_error(not_powers_of_two[i], 96, EINVAL);
    for (size_t alignment_bytes = 1; alignment_bytes < sizeof(void *); alignment_bytes *= 2)
        require_posix_memalign_error(alignment_bytes, 96, EINVAL);
    require_posix_memalign_error(64, SIZE_MAX, ENOMEM);
    require_posix_memalign_error(64, (size_t)1 << 60, ENOMEM);
    require_posix_memalign_error((size_t)1 << 63, 1, ENOMEM);
    require_posix_memalign_error((size_t)1 << 63, PTRDIFF_MAX, ENOMEM);
}

SCENARIO(memalign_rounds_the_alignment_up) {
    static const size_t roundings[][2] = {
        {0, 16}, {1, 16}, {3, 16}, {17, 32}, {48, 64}, {1000, KIB}, {4097, 8 * KIB}, {3 * MIB, 4 * MIB},
    };
    for (size_t i = 0; i < COUNT_OF(roundings); i++) {
        for (int repeat = 0; repeat < 8; repeat++)
            REQUIRE(is_aligned(memalign(opaque_size(roundings[i][0]), 40), roundings[i][1]));
    }
    REQUIRE_REFUSED(memalign(opaque_size(SIZE_MAX / 2 + 2), 1), EINVAL);
    REQUIRE_REFUSED(memalign(opaque_size(SIZE_MAX), 1), EINVAL);
    REQUIRE_REFUSED(memalign(opaque_size(SIZE_MAX / 2), 1), ENOMEM);
}

SCENARIO(valloc_aligns_to_the_kernels_page) {
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        REQUIRE(is_aligned(valloc(sizes[i]), (size_t)sysconf(_SC_PAGESIZE)));
}
