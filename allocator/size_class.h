/* Sizes, and the bins that they are rounded to. Blocks of one bin are interchangeable.
 *
 *   slab bins  16 B to 1 KiB     16-byte steps to 256, then the sizes that leave least of a page unused
 *   fit bins   to 64 KiB         eight to an octave, so that rounding wastes 4 % on average
 *   page bins  4 KiB to 256 KiB  whole aligned pages: for aligned requests, and for sizes above 64 KiB
 */
#pragma once

#include "allocator/base.h"

#define MIN_ALIGNMENT ((size_t)16)
/* The buddy's page, whatever the kernel's is. */
#define PAGE_BYTES (4 * KIB)
#define SLAB_MAX_BYTES KIB
#define FIT_GRANULE_BYTES ((size_t)128)
#define FIT_MAX_BYTES (64 * KIB)
#define BIN_MAX_BYTES (256 * KIB)

enum {
    BIN_NONE = 0,
    FIRST_SLAB_BIN = 1,
    FIRST_FIT_BIN = 29,
    FIRST_PAGE_BIN = 77,
    BIN_RUN = 109, /* A run of any other number of pages. Never cached. */
    BIN_COUNT = 110,
};

extern const uint32_t bin_sizes[BIN_COUNT];
extern const uint8_t bins_by_size[FIT_MAX_BYTES / MIN_ALIGNMENT + 1];

/* For each power of two up to SLAB_MAX_BYTES, a bit for each slab bin that it divides, and for FIRST_FIT_BIN.
 */
extern const uint32_t aligned_bins[11];

INLINE size_t bin_bytes(unsigned bin) {
    return bin_sizes[bin];
}

INLINE size_t pages_for(size_t size_bytes) {
    return (size_bytes + PAGE_BYTES - 1) / PAGE_BYTES;
}

/* For sizes up to FIT_MAX_BYTES. One table for both tiers, so that mixed sizes cost no mispredicted branch.
 */
INLINE unsigned bin_for(size_t size_bytes) {
    return bins_by_size[(size_bytes + MIN_ALIGNMENT - 1) / MIN_ALIGNMENT];
}

/* Numbers values in order, 2^step_bits numbers to an octave, rounding down. */
INLINE unsigned log_step(size_t value, unsigned step_bits) {
    unsigned shift = floor_log2(value | (size_t)1 << step_bits) - step_bits;
    return (shift << step_bits) + (unsigned)(value >> shift);
}

/* For 1 page or more. */
INLINE unsigned bin_for_pages(size_t page_count) {
    return page_count > BIN_MAX_BYTES / PAGE_BYTES ? BIN_RUN : FIRST_PAGE_BIN + log_step(page_count - 1, 3);
}

/* BIN_RUN where no bin will do. `alignment` is a power of two, and neither is above PTRDIFF_MAX. */
INLINE unsigned bin_for_aligned(size_t size_bytes, size_t alignment) {
    size_t rounded_bytes = round_up(max_size(size_bytes, 1), alignment);
    if (alignment <= FIT_GRANULE_BYTES ? rounded_bytes <= FIT_MAX_BYTES : rounded_bytes <= SLAB_MAX_BYTES) {
        unsigned bin = bin_for(rounded_bytes);
        return bin + lowest_bit(aligned_bins[lowest_bit(alignment)] >> min_size(bin, FIRST_FIT_BIN));
    }
    return alignment <= PAGE_BYTES ? bin_for_pages(pages_for(rounded_bytes)) : BIN_RUN;
}
