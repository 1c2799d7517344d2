#include "allocator/pools/ranges.h"

size_t range_table_bytes(size_t capacity) {
    return sizeof(struct range_table) + capacity * (sizeof(uintptr_t) + sizeof(struct range));
}

static size_t position_of(const struct ranges *ranges, uintptr_t key, size_t probe) {
    return range_probe(key, probe) & (ranges->table->capacity - 1);
}

static bool has(const struct range *range, const void *address) {
    return (uintptr_t)address - (uintptr_t)range->start < range->size_bytes;
}

struct range *ranges_claim(struct ranges *ranges, const void *start, uintptr_t word) {
    size_t probe = 0, position;
    do
        position = position_of(ranges, (uintptr_t)start >> ranges->shift, probe++);
    while (ranges_at(ranges, position)->start);
    ranges->probe_count = max_size(ranges->probe_count, probe);
    POKE(range_words(ranges->table)[position], word);
    return ranges_at(ranges, position);
}

void ranges_remove(struct ranges *ranges, struct range *range) {
    POKE(range_words(ranges->table)[range - ranges_at(ranges, 0)], VACANT_WORD);
    *range = (struct range){0};
}

struct range_table *ranges_move(struct ranges *ranges, void *memory, size_t capacity) {
    struct ranges old = *ranges;
    ranges->table = memory;
    *ranges->table = (struct range_table){.capacity = capacity};
    ranges->probe_count = 0;
    for (size_t position = 0; position < capacity; position++)
        ranges_remove(ranges, ranges_at(ranges, position));
    for (size_t position = 0; position < ranges_capacity(&old); position++) {
        struct range *range = ranges_at(&old, position);
        if (range->start) {
            *ranges_claim(ranges, range->start, PEEK(range_words(old.table)[position])) = *range;
            ranges_remove(&old, range);
        }
    }
    return old.table;
}

struct range *ranges_find(const struct ranges *ranges, const void *address) {
    for (uintptr_t back = 0; back < 2; back++)
        for (size_t probe = 0; probe < ranges->probe_count; probe++) {
            struct range *range =
                ranges_at(ranges, position_of(ranges, ((uintptr_t)address >> ranges->shift) - back, probe));
            if (has(range, address))
                return range;
        }
    return NULL;
}

struct range *ranges_search(const struct ranges *ranges, const void *address) {
    for (size_t position = 0; position < ranges_capacity(ranges); position++)
        if (has(ranges_at(ranges, position), address))
            return ranges_at(ranges, position);
    return NULL;
}

const char *ranges_check(const struct ranges *ranges, size_t total_bytes) {
    size_t count = 0;
    for (size_t position = 0; position < ranges_capacity(ranges); position++) {
        const struct range *range = ranges_at(ranges, position);
        uintptr_t word = PEEK(range_words(ranges->table)[position]);
        CHECK_THAT(word == VACANT_WORD ||
                       (range->start && word == (uintptr_t)range->start + range->class_index),
                   "pool: a word is not its range's");
        CHECK_THAT(!range->start || ranges_find(ranges, range->start) == range, "pool: a range is lost");
        CHECK_THAT(!range->free_bytes, "pool: a trim has left its sums behind");
        count += range->start != NULL;
        total_bytes -= range->size_bytes;
    }
    CHECK_THAT(!total_bytes, "pool: the sizes of its ranges do not add up");
    CHECK_THAT(count <= ranges->count, "pool: the count of ranges is too low");
    return NULL;
}
