#include "allocator/size_class.h"

#include "tests/layer_test.h"

TEST(each_size_gets_the_smallest_bin_that_holds_it) {
    CU_ASSERT(bin_for(0) == FIRST_SLAB_BIN);
    for (size_t size_bytes = 1; size_bytes <= FIT_MAX_BYTES; size_bytes++) {
        unsigned bin = bin_for(size_bytes);
        ASSERT(bin_bytes(bin) >= size_bytes && bin_bytes(bin - 1) < size_bytes);
        ASSERT((bin < FIRST_FIT_BIN) == (size_bytes <= SLAB_MAX_BYTES) && bin < FIRST_PAGE_BIN);
    }
}

TEST(each_page_count_gets_the_smallest_bin_that_holds_it) {
    for (size_t page_count = 1; page_count <= BIN_MAX_BYTES / PAGE_BYTES; page_count++) {
        unsigned bin = bin_for_pages(page_count);
        ASSERT(bin >= FIRST_PAGE_BIN && bin < BIN_RUN && bin_bytes(bin) >= page_count * PAGE_BYTES);
        ASSERT(bin == FIRST_PAGE_BIN || bin_bytes(bin - 1) < page_count * PAGE_BYTES);
    }
    CU_ASSERT(bin_for_pages(BIN_MAX_BYTES / PAGE_BYTES + 1) == BIN_RUN);
}

TEST(bins_are_multiples_of_their_tiers_unit) {
    for (unsigned bin = FIRST_SLAB_BIN; bin < BIN_RUN; bin++) {
        size_t unit = bin < FIRST_FIT_BIN    ? MIN_ALIGNMENT
                      : bin < FIRST_PAGE_BIN ? FIT_GRANULE_BYTES
                                             : PAGE_BYTES;
        CU_ASSERT(bin_bytes(bin) > 0 && bin_bytes(bin) % unit == 0);
    }
}

/* Slots are aligned as their size is, fit blocks to a granule, and page bins to a page. */
static size_t alignment_of_bin(unsigned bin) {
    if (bin < FIRST_FIT_BIN)
        return (size_t)1 << lowest_bit(bin_bytes(bin));
    return bin < FIRST_PAGE_BIN ? FIT_GRANULE_BYTES : PAGE_BYTES;
}

TEST(an_aligned_request_gets_a_bin_whose_blocks_are_all_aligned) {
    for (size_t alignment = 1; alignment <= MIB; alignment *= 2) {
        for (size_t size_bytes = 0; size_bytes < 2 * BIN_MAX_BYTES; size_bytes += 1 + size_bytes / 100) {
            unsigned bin = bin_for_aligned(size_bytes, alignment);
            ASSERT((bin == BIN_RUN) == (alignment > PAGE_BYTES || size_bytes > BIN_MAX_BYTES));
            ASSERT(bin == BIN_RUN || (bin_bytes(bin) >= size_bytes && alignment_of_bin(bin) >= alignment));
        }
    }
}
