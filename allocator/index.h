/* Finds the lowest unit with a given key, across all arenas of a zone, in a few word operations.
 *
 * A unit is a page or a cell; a key is a size class from 1 to 63. Three levels: a byte per unit holds its
 * key; per key, a set of the arena's 64-unit groups that have it; per key, a set of the arenas that have it.
 * Nothing is linked through the memory that is indexed, so that memory can be purged or overwritten.
 */
#pragma once

#include "allocator/bitmap.h"

enum { KEY_NONE = 0, KEY_COUNT = 64, INDEX_GROUP_UNITS = 64 };

/* One set of small numbers per key. A summary bit is set exactly when its word is not zero. */
struct sets {
    uint64_t keys; /* Those whose set is not empty. */
    uint64_t (*words)[KEY_COUNT];
    uint64_t (*summary)[KEY_COUNT];
    size_t word_count;
};

struct index {
    uint8_t *keys;
    size_t unit_count;
    struct sets groups;
    struct sets *arenas; /* The zone's, which holds arena_number under each key in groups.keys. */
    size_t arena_number;
};

/* The memory must be zero. */
void sets_carve(struct sets *sets, struct carver *carver, size_t member_count);
void sets_add(struct sets *sets, unsigned key, size_t member);
void sets_remove(struct sets *sets, unsigned key, size_t member);
/* The lowest member that is not below `from`, or NOT_FOUND. */
size_t sets_next(const struct sets *sets, unsigned key, size_t from);

INLINE bool sets_has(const struct sets *sets, unsigned key, size_t member) {
    return sets->words[member / 64][key] & bit_of(member);
}

/* How long the table index.keys must be. */
INLINE size_t index_key_bytes(size_t unit_count) {
    return round_up(unit_count, INDEX_GROUP_UNITS);
}

/* Carves all but the table of keys. */
void index_carve(struct index *index, struct carver *carver, size_t unit_count);
void index_set(struct index *index, size_t unit, unsigned key);
/* The lowest unit with that key that is not below `from`, or NOT_FOUND. */
size_t index_next(const struct index *index, unsigned key, size_t from);
const char *index_check(const struct index *index);
