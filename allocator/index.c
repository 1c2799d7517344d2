#include "allocator/index.h"

#include "allocator/mistake.h"

#include <string.h>

void sets_carve(struct sets *sets, struct carver *carver, size_t member_count) {
    sets->word_count = bitmap_words(member_count);
    sets->summary = carve(carver, bitmap_words(sets->word_count) * sizeof *sets->summary, sizeof(uint64_t));
    sets->words = carve(carver, sets->word_count * sizeof *sets->words, sizeof(uint64_t));
}

void sets_add(struct sets *sets, unsigned key, size_t member) {
    size_t word = member / 64;
    sets->words[word][key] |= bit_of(member);
    sets->summary[word / 64][key] |= bit_of(word);
    sets->keys |= bit_of(key);
}

/* The first word from `from` on that is not zero, or NOT_FOUND. */
static size_t next_word(const struct sets *sets, unsigned key, size_t from) {
    uint64_t mask = -bit_of(from);
    for (size_t row = from / 64; row * 64 < sets->word_count; row++, mask = UINT64_MAX)
        if (sets->summary[row][key] & mask)
            return row * 64 + lowest_bit(sets->summary[row][key] & mask);
    return NOT_FOUND;
}

void sets_remove(struct sets *sets, unsigned key, size_t member) {
    size_t word = member / 64;
    sets->words[word][key] &= ~bit_of(member);
    if (sets->words[word][key])
        return;
    sets->summary[word / 64][key] &= ~bit_of(word);
    if (next_word(sets, key, 0) == NOT_FOUND)
        sets->keys &= ~bit_of(key);
}

size_t sets_next(const struct sets *sets, unsigned key, size_t from) {
    size_t word = next_word(sets, key, from / 64);
    if (word == from / 64) {
        uint64_t members = sets->words[word][key] & -bit_of(from);
        if (members)
            return word * 64 + lowest_bit(members);
        word = next_word(sets, key, word + 1);
    }
    return word == NOT_FOUND ? NOT_FOUND : word * 64 + lowest_bit(sets->words[word][key]);
}

void index_carve(struct index *index, struct carver *carver, size_t unit_count) {
    index->unit_count = unit_count;
    sets_carve(&index->groups, carver, index_key_bytes(unit_count) / INDEX_GROUP_UNITS);
}

/* Searches from `from` to the end of its group. */
static size_t find_in_group(const struct index *index, unsigned key, size_t from) {
    const uint8_t *found = memchr(index->keys + from, (int)key, INDEX_GROUP_UNITS - from % INDEX_GROUP_UNITS);
    return found ? (size_t)(found - index->keys) : NOT_FOUND;
}

void index_set(struct index *index, size_t unit, unsigned key) {
    unsigned old_key = index->keys[unit];
    if (old_key == key)
        return;
    size_t group = unit / INDEX_GROUP_UNITS;
    index->keys[unit] = (uint8_t)key;
    if (old_key != KEY_NONE && find_in_group(index, old_key, group * INDEX_GROUP_UNITS) == NOT_FOUND) {
        sets_remove(&index->groups, old_key, group);
        if (!(index->groups.keys & bit_of(old_key)))
            sets_remove(index->arenas, old_key, index->arena_number);
    }
    if (key != KEY_NONE) {
        if (!(index->groups.keys & bit_of(key)))
            sets_add(index->arenas, key, index->arena_number);
        sets_add(&index->groups, key, group);
    }
}

size_t index_next(const struct index *index, unsigned key, size_t from) {
    for (size_t group = from / INDEX_GROUP_UNITS;
         (group = sets_next(&index->groups, key, group)) != NOT_FOUND; group++) {
        size_t unit = find_in_group(index, key, max_size(from, group * INDEX_GROUP_UNITS));
        if (unit != NOT_FOUND)
            return unit;
    }
    return NOT_FOUND;
}

const char *index_check(const struct index *index) {
    uint64_t all_keys = 0;
    for (size_t group = 0; group * INDEX_GROUP_UNITS < index->unit_count; group++) {
        uint64_t keys = 0;
        for (size_t unit = group * INDEX_GROUP_UNITS; unit < (group + 1) * INDEX_GROUP_UNITS; unit++)
            keys |= bit_of(index->keys[unit]);
        keys &= ~bit_of(KEY_NONE);
        for (uint64_t rest = keys | index->groups.keys; rest; rest &= rest - 1)
            CHECK_THAT((sets_next(&index->groups, lowest_bit(rest), group) == group) ==
                           !!(keys & bit_of(lowest_bit(rest))),
                       "index: a group is listed under exactly the keys that it has");
        all_keys |= keys;
    }
    CHECK_THAT(all_keys == index->groups.keys, "index: an arena knows which keys it has");
    for (uint64_t rest = all_keys | index->arenas->keys; rest; rest &= rest - 1)
        CHECK_THAT(sets_has(index->arenas, lowest_bit(rest), index->arena_number) ==
                       !!(all_keys & bit_of(lowest_bit(rest))),
                   "index: an arena is listed under exactly the keys that it has");
    return NULL;
}
