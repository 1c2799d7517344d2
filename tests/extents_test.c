#include "allocator/extents.h"

#include "tests/layer_test.h"

enum { UNIT_COUNT = 2000 };

static const struct extent_shape shapes[] = {
    {.key_shift = 0, .step_bits = 2, .min_count = 1},
    {.key_shift = 3, .step_bits = 3, .min_count = 9},
};

static struct extents empty_extents(struct extent_shape shape) {
    static uint64_t memory[KIB];
    static struct sets arenas;
    memset(memory, 0, sizeof memory);
    struct carver carver = {(uintptr_t)memory};
    arenas = (struct sets){0};
    sets_carve(&arenas, &carver, 1);
    struct extents extents = {.bits = bitmap_carve(&carver, UNIT_COUNT), .index.arenas = &arenas};
    extents_carve(&extents, &carver, UNIT_COUNT, shape);
    extents.index.keys = carve(&carver, index_key_bytes(UNIT_COUNT), 1);
    return extents;
}

static bool is_extent(struct extent extent, size_t first, size_t end) {
    return extent.first == first && extent.end == end;
}

TEST(neighbours_merge_and_a_removal_splits) {
    struct extents extents = empty_extents(shapes[0]);
    extents_add(&extents, (struct extent){0, 70});
    extents_add(&extents, (struct extent){300, UNIT_COUNT});
    struct extent whole = extents_add(&extents, (struct extent){70, 300});
    CU_ASSERT(is_extent(whole, 0, UNIT_COUNT));
    extents_remove(&extents, whole, (struct extent){128, 192});
    CU_ASSERT(is_extent(extents_around(&extents, 128), 0, 128));
    CU_ASSERT(is_extent(extents_around(&extents, 192), 192, UNIT_COUNT));
    CU_ASSERT(extent_count(extents_around(&extents, 150)) == 0);
    ASSERT_SOUND(extents_check(&extents));
}

TEST(keys_never_fall_as_lengths_rise) {
    for (size_t i = 0; i < ARRAY_COUNT(shapes); i++) {
        CU_ASSERT(extents_key(shapes[i], shapes[i].min_count - 1) == KEY_NONE);
        for (size_t count = shapes[i].min_count; count < 1 << 24; count += 1 + count / 64) {
            unsigned key = extents_key(shapes[i], count);
            ASSERT(key != KEY_NONE && key < KEY_COUNT && key >= extents_key(shapes[i], count - 1));
        }
    }
}

static struct extent run_in_model(const bool *model, size_t position) {
    struct extent run = {position, position};
    while (run.first > 0 && model[run.first - 1] == model[position])
        run.first--;
    while (run.end < UNIT_COUNT && model[run.end] == model[position])
        run.end++;
    return run;
}

static void assert_all_are_found(const struct extents *extents, const bool *model) {
    size_t from[KEY_COUNT] = {0};
    for (struct extent run = {0, 0}; run.end < UNIT_COUNT;) {
        run = run_in_model(model, run.end);
        unsigned key = extents_key(extents->shape, extent_count(run));
        if (model[run.first] && key != KEY_NONE) {
            ASSERT(is_extent(extents_next(extents, key, from[key]), run.first, run.end));
            from[key] = run.end;
        }
    }
    for (unsigned key = 1; key < KEY_COUNT; key++)
        ASSERT(extent_count(extents_next(extents, key, from[key])) == 0);
}

TEST(random_changes_keep_every_extent_listed) {
    for (unsigned shape = 0; shape < ARRAY_COUNT(shapes); shape++) {
        struct extents extents = empty_extents(shapes[shape]);
        bool model[UNIT_COUNT] = {false};
        unsigned seed = shape;
        for (int step = 0; step < 1500; step++) {
            size_t position = random_below(&seed, UNIT_COUNT);
            struct extent run = run_in_model(model, position);
            struct extent part = {random_below(&seed, 4) ? run.first : position,
                                  min_size(run.end, position + random_magnitude(&seed, 10))};
            bool adding = !model[position];
            memset(model + part.first, adding, extent_count(part));
            if (adding) {
                struct extent merged = run_in_model(model, position);
                ASSERT(is_extent(extents_add(&extents, part), merged.first, merged.end));
            } else {
                extents_remove(&extents, run, part);
            }
            ASSERT_SOUND(extents_check(&extents));
            assert_all_are_found(&extents, model);
        }
    }
}

TEST(the_check_detects_damage) {
    struct extents extents = empty_extents(shapes[0]);
    extents_add(&extents, (struct extent){10, 200});
    ASSERT_DETECTS(extents_check(&extents), extents.full_words[0], bit_of(1), "full words");
    ASSERT_DETECTS(extents_check(&extents), extents.index.keys[10], 1, "listed under its length");
    ASSERT_DETECTS(extents_check(&extents), extents.bits[10], 1, "listed under its length");
    ASSERT_DETECTS(extents_check(&extents), extents.index.keys[500], 1, "nothing else is listed");
    ASSERT_DETECTS(extents_check(&extents), extents.index.groups.keys, bit_of(2), "index:");
}
