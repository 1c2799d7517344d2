#include "allocator/size_class.h"

/* Each list calls X(bin, size of the bin below, size). */
#define EIGHT_STEPS(X, bin, base, step)                                                                      \
    X((bin), (base), (base) + (step))                                                                        \
    X((bin) + 1, (base) + (step), (base) + 2 * (step))                                                       \
    X((bin) + 2, (base) + 2 * (step), (base) + 3 * (step))                                                   \
    X((bin) + 3, (base) + 3 * (step), (base) + 4 * (step))                                                   \
    X((bin) + 4, (base) + 4 * (step), (base) + 5 * (step))                                                   \
    X((bin) + 5, (base) + 5 * (step), (base) + 6 * (step))                                                   \
    X((bin) + 6, (base) + 6 * (step), (base) + 7 * (step))                                                   \
    X((bin) + 7, (base) + 7 * (step), (base) + 8 * (step))
#define OCTAVE(X, bin, base) EIGHT_STEPS(X, bin, base, (base) / 8)

// clang-format off
#define SLAB_BINS(X) \
    EIGHT_STEPS(X, FIRST_SLAB_BIN, 0, 16) OCTAVE(X, 9, 128) \
    X(17, 256, 272) X(18, 272, 288) X(19, 288, 304) X(20, 304, 336) X(21, 336, 368) X(22, 368, 400) \
    X(23, 400, 448) X(24, 448, 512) X(25, 512, 576) X(26, 576, 672) X(27, 672, 816) X(28, 816, 1024)

#define SLAB_AND_FIT_BINS(X) SLAB_BINS(X) \
    OCTAVE(X, FIRST_FIT_BIN, 1024) OCTAVE(X, 37, 2048) OCTAVE(X, 45, 4096) \
    OCTAVE(X, 53, 8192) OCTAVE(X, 61, 16384) OCTAVE(X, 69, 32768)

#define PAGE_BINS(X) \
    EIGHT_STEPS(X, FIRST_PAGE_BIN, 0, 4096) OCTAVE(X, 85, 32768) OCTAVE(X, 93, 65536) OCTAVE(X, 101, 131072)
// clang-format on

#define SIZE_ENTRY(bin, below, size) [bin] = (size),
#define BIN_ENTRIES(bin, below, size) [(below) / MIN_ALIGNMENT + 1 ...(size) / MIN_ALIGNMENT] = (bin),

const uint32_t bin_sizes[BIN_COUNT] = {SLAB_AND_FIT_BINS(SIZE_ENTRY) PAGE_BINS(SIZE_ENTRY)};

const uint8_t bins_by_size[FIT_MAX_BYTES / MIN_ALIGNMENT + 1] = {FIRST_SLAB_BIN,
                                                                 SLAB_AND_FIT_BINS(BIN_ENTRIES)};

#define BIT_IF_32(bin, below, size) | ((size) % 32 == 0) << (bin)
#define BIT_IF_64(bin, below, size) | ((size) % 64 == 0) << (bin)
#define BIT_IF_128(bin, below, size) | ((size) % 128 == 0) << (bin)
#define BIT_IF_256(bin, below, size) | ((size) % 256 == 0) << (bin)
#define BIT_IF_512(bin, below, size) | ((size) % 512 == 0) << (bin)
#define BIT_IF_1024(bin, below, size) | ((size) % 1024 == 0) << (bin)
#define BINS_WITH(BIT_IF) (1 << FIRST_FIT_BIN SLAB_BINS(BIT_IF))

const uint32_t aligned_bins[] = {UINT32_MAX,
                                 UINT32_MAX,
                                 UINT32_MAX,
                                 UINT32_MAX,
                                 UINT32_MAX,
                                 BINS_WITH(BIT_IF_32),
                                 BINS_WITH(BIT_IF_64),
                                 BINS_WITH(BIT_IF_128),
                                 BINS_WITH(BIT_IF_256),
                                 BINS_WITH(BIT_IF_512),
                                 BINS_WITH(BIT_IF_1024)};
