#include "allocator/index.h"

#include "tests/layer_test.h"

/* More groups than one word holds, and an incomplete last one. */
enum { UNIT_COUNT = 70 * INDEX_GROUP_UNITS + 5, ARENA_NUMBER = 67 };

static uint64_t memory[8 * KIB];
static struct sets arenas;

static struct carver fresh_memory(void) {
    memset(memory, 0, sizeof memory);
    return (struct carver){(uintptr_t)memory};
}

static struct index empty_index(void) {
    struct carver carver = fresh_memory();
    arenas = (struct sets){0};
    sets_carve(&arenas, &carver, ARENA_NUMBER + 1);
    struct index index = {.arenas = &arenas, .arena_number = ARENA_NUMBER};
    index_carve(&index, &carver, UNIT_COUNT);
    index.keys = carve(&carver, index_key_bytes(UNIT_COUNT), 1);
    return index;
}

TEST(sets_find_members_across_words_and_summary_rows) {
    static const size_t members[] = {0, 63, 64, 4095, 4096, 4999};
    struct carver carver = fresh_memory();
    struct sets sets = {0};
    sets_carve(&sets, &carver, 5000);
    for (size_t i = 0; i < ARRAY_COUNT(members); i++)
        sets_add(&sets, 63, members[i]);
    for (size_t i = 0; i < ARRAY_COUNT(members); i++) {
        CU_ASSERT(sets_next(&sets, 63, i ? members[i - 1] + 1 : 0) == members[i]);
        CU_ASSERT(sets_next(&sets, 62, members[i]) == NOT_FOUND);
    }
    CU_ASSERT(sets_next(&sets, 63, 5000) == NOT_FOUND);
    for (size_t i = 0; i < ARRAY_COUNT(members); i++) {
        CU_ASSERT(sets.keys == bit_of(63) && sets_next(&sets, 63, 0) == members[i]);
        sets_remove(&sets, 63, members[i]);
    }
    CU_ASSERT(sets.keys == 0);
}

TEST(the_lowest_unit_is_the_one_that_a_scan_finds) {
    struct index index = empty_index();
    uint8_t model[UNIT_COUNT] = {KEY_NONE};
    unsigned seed = 1;
    for (int step = 0; step < 20000; step++) {
        size_t unit = (UNIT_COUNT - 1) - random_below(&seed, 200) * 22;
        model[unit] = random_below(&seed, 2) ? KEY_NONE : (uint8_t)random_below(&seed, KEY_COUNT);
        index_set(&index, unit, model[unit]);

        unsigned key = 1 + (unsigned)random_below(&seed, KEY_COUNT - 1);
        size_t from = random_below(&seed, UNIT_COUNT + 1);
        const uint8_t *found = memchr(model + from, (int)key, UNIT_COUNT - from);
        ASSERT(index_next(&index, key, from) == (found ? (size_t)(found - model) : NOT_FOUND));
        ASSERT(sets_has(&arenas, key, ARENA_NUMBER) == (memchr(model, (int)key, UNIT_COUNT) != NULL));
        if (step % 200 == 0)
            ASSERT_SOUND(index_check(&index));
    }
}

TEST(the_check_detects_damage) {
    struct index index = empty_index();
    index_set(&index, 100, 5);
    ASSERT_DETECTS(index_check(&index), index.keys[100], 5, "a group is listed");
    ASSERT_DETECTS(index_check(&index), index.keys[300], 5, "a group is listed");
    ASSERT_DETECTS(index_check(&index), index.groups.keys, bit_of(9), "knows which keys");
    ASSERT_DETECTS(index_check(&index), arenas.words[1][5], bit_of(ARENA_NUMBER), "an arena is listed");
}
