/* A set of units, kept as maximal runs ("extents") that are indexed by length.
 *
 * The buddy's dirty pages and the fit tier's holes are both such sets. Neighbours merge through the bitmap.
 *
 * Invariants, all verified by extents_check():
 *  - An extent of at least min_count units has its length's key in the index, at the group of 2^key_shift
 *    units in which it starts. min_count > 2^key_shift or key_shift is 0, so no two share such a group.
 *  - A bit of `full_words` is set exactly when that word of `bits` is all ones.
 */
#pragma once

#include "allocator/index.h"

struct extent {
    size_t first, end;
};

struct extent_shape {
    unsigned key_shift;
    unsigned step_bits; /* 2^step_bits keys to an octave of lengths. */
    size_t min_count;
};

struct extents {
    uint64_t *bits;
    uint64_t *full_words;
    size_t unit_count;
    struct extent_shape shape;
    struct index index;
};

INLINE size_t extent_count(struct extent extent) {
    return extent.end - extent.first;
}

/* The whole multiples of `unit` in an extent; first == end if there is none. */
INLINE struct extent extent_inner(struct extent extent, size_t unit) {
    size_t first = round_up(extent.first, unit);
    return (struct extent){first, max_size(first, round_down(extent.end, unit))};
}

/* Carves all but the two large tables, `bits` and `index.keys`. */
void extents_carve(struct extents *extents, struct carver *carver, size_t unit_count,
                   struct extent_shape shape);

/* Rounds down: an extent with a higher key is longer. */
unsigned extents_key(struct extent_shape shape, size_t count);

/* Adds units that were not in the set, and gives the extent that they became part of. */
struct extent extents_add(struct extents *extents, struct extent added);
/* Takes `part` out of the extent `whole`. */
void extents_remove(struct extents *extents, struct extent whole, struct extent part);

/* The extent that holds `position` or ends there. It is empty if there is none. */
struct extent extents_around(const struct extents *extents, size_t position);
/* The lowest extent with that key that starts in or after the group of `from`. It is empty if there is none.
 */
struct extent extents_next(const struct extents *extents, unsigned key, size_t from);

const char *extents_check(const struct extents *extents);
