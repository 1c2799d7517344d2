/* Plain bitmaps, handled a word at a time. */
#pragma once

#include "allocator/base.h"

INLINE size_t bitmap_words(size_t bit_count) {
    return (bit_count + 63) / 64;
}

INLINE uint64_t *bitmap_carve(struct carver *carver, size_t bit_count) {
    return carve(carver, bitmap_words(bit_count) * sizeof(uint64_t), sizeof(uint64_t));
}

INLINE bool bitmap_test(const uint64_t *bits, size_t position) {
    return bits[position / 64] & bit_of(position);
}

INLINE void bitmap_set(uint64_t *bits, size_t position) {
    bits[position / 64] |= bit_of(position);
}

INLINE void bitmap_clear(uint64_t *bits, size_t position) {
    bits[position / 64] &= ~bit_of(position);
}

/* The bits of word `word` that lie in [first, end), which must overlap it. */
INLINE uint64_t bitmap_mask(size_t word, size_t first, size_t end) {
    uint64_t from_first = word == first / 64 ? -bit_of(first) : UINT64_MAX;
    return word == end / 64 ? from_first & (bit_of(end) - 1) : from_first;
}

INLINE void bitmap_fill(uint64_t *bits, size_t first, size_t end, bool value) {
    for (size_t word = first / 64; word * 64 < end; word++) {
        uint64_t mask = bitmap_mask(word, first, end);
        bits[word] = value ? bits[word] | mask : bits[word] & ~mask;
    }
}

INLINE size_t bitmap_count(const uint64_t *bits, size_t first, size_t end) {
    size_t count = 0;
    for (size_t word = first / 64; word * 64 < end; word++)
        count += (size_t)__builtin_popcountll(bits[word] & bitmap_mask(word, first, end));
    return count;
}

/* Where the run of `value` that begins at `first` ends, or `limit` if that comes sooner. */
INLINE size_t bitmap_run_end(const uint64_t *bits, size_t first, size_t limit, bool value) {
    uint64_t flip = value ? UINT64_MAX : 0, mask = -bit_of(first);
    for (size_t word = first / 64; word * 64 < limit; word++, mask = UINT64_MAX) {
        uint64_t others = (bits[word] ^ flip) & mask;
        if (others)
            return min_size(word * 64 + lowest_bit(others), limit);
    }
    return limit;
}

/* Where the run of `value` that ends at `end` begins, or `limit` if that comes sooner. */
INLINE size_t bitmap_run_start(const uint64_t *bits, size_t end, size_t limit, bool value) {
    uint64_t flip = value ? UINT64_MAX : 0, mask = UINT64_MAX >> (-end % 64);
    for (size_t word = bitmap_words(end); word * 64 > limit; word--, mask = UINT64_MAX) {
        uint64_t others = (bits[word - 1] ^ flip) & mask;
        if (others)
            return max_size((word - 1) * 64 + floor_log2(others) + 1, limit);
    }
    return limit;
}
