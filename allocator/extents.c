#include "allocator/extents.h"

#include "allocator/mistake.h"
#include "allocator/size_class.h"

void extents_carve(struct extents *extents, struct carver *carver, size_t unit_count,
                   struct extent_shape shape) {
    extents->unit_count = unit_count;
    extents->shape = shape;
    extents->full_words = bitmap_carve(carver, bitmap_words(unit_count));
    index_carve(&extents->index, carver, unit_count >> shape.key_shift);
}

unsigned extents_key(struct extent_shape shape, size_t count) {
    return count < shape.min_count ? KEY_NONE
                                   : (unsigned)min_size(log_step(count, shape.step_bits), KEY_COUNT - 1);
}

/* These two skip whole words through `full_words`, so that long extents are cheap. */
static size_t run_end(const struct extents *extents, size_t first) {
    size_t limit = extents->unit_count, word_end = min_size(round_up(first + 1, 64), limit);
    size_t end = bitmap_run_end(extents->bits, first, word_end, true);
    if (end < word_end || end == limit)
        return end;
    end = 64 * bitmap_run_end(extents->full_words, end / 64, limit / 64, true);
    return bitmap_run_end(extents->bits, end, limit, true);
}

static size_t run_start(const struct extents *extents, size_t end) {
    size_t first = bitmap_run_start(extents->bits, end, round_down(end, 64), true);
    if (first % 64)
        return first;
    first = 64 * bitmap_run_start(extents->full_words, first / 64, 0, true);
    return bitmap_run_start(extents->bits, first, 0, true);
}

INLINE void fill(struct extents *extents, struct extent range, bool value) {
    bitmap_fill(extents->bits, range.first, range.end, value);
    for (size_t word = range.first / 64; word * 64 < range.end; word++)
        if (value && extents->bits[word] == UINT64_MAX)
            bitmap_set(extents->full_words, word);
        else
            bitmap_clear(extents->full_words, word);
}

static void set_listed(struct extents *extents, size_t first, size_t end, bool listed) {
    if (end - first >= extents->shape.min_count)
        index_set(&extents->index, first >> extents->shape.key_shift,
                  listed ? extents_key(extents->shape, end - first) : KEY_NONE);
}

struct extent extents_add(struct extents *extents, struct extent added) {
    struct extent merged = {run_start(extents, added.first), run_end(extents, added.end)};
    fill(extents, added, true);
    set_listed(extents, added.end, merged.end, false);
    set_listed(extents, merged.first, merged.end, true);
    return merged;
}

void extents_remove(struct extents *extents, struct extent whole, struct extent part) {
    fill(extents, part, false);
    if (part.first - whole.first >= extents->shape.min_count)
        set_listed(extents, whole.first, part.first, true);
    else
        set_listed(extents, whole.first, whole.end, false);
    set_listed(extents, part.end, whole.end, true);
}

struct extent extents_around(const struct extents *extents, size_t position) {
    return (struct extent){run_start(extents, position), run_end(extents, position)};
}

struct extent extents_next(const struct extents *extents, unsigned key, size_t from) {
    size_t group = index_next(&extents->index, key, from >> extents->shape.key_shift);
    if (group == NOT_FOUND)
        return (struct extent){0, 0};
    /* A listed extent covers the last unit of the group in which it starts. */
    return extents_around(extents, ((group + 1) << extents->shape.key_shift) - 1);
}

const char *extents_check(const struct extents *extents) {
    size_t limit = extents->unit_count, listed_count = 0;
    for (size_t word = 0; word < bitmap_words(limit); word++)
        CHECK_THAT(bitmap_test(extents->full_words, word) == (extents->bits[word] == UINT64_MAX),
                   "extents: full words are marked as such");
    for (size_t first, end = 0; (first = bitmap_run_end(extents->bits, end, limit, false)) < limit;) {
        end = bitmap_run_end(extents->bits, first, limit, true);
        unsigned key = extents_key(extents->shape, end - first);
        listed_count += key != KEY_NONE;
        CHECK_THAT(key == KEY_NONE || extents->index.keys[first >> extents->shape.key_shift] == key,
                   "extents: each is listed under its length");
    }
    for (size_t unit = 0; unit < extents->index.unit_count; unit++)
        listed_count -= extents->index.keys[unit] != KEY_NONE;
    CHECK_THAT(listed_count == 0, "extents: nothing else is listed");
    return index_check(&extents->index);
}
