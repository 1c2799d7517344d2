/* The pieces of memory that a pool has from its heap, by address. The caller holds their lock.
 *
 * An open-addressed table whose first probe is `address >> shift`, so neighbours do not collide. Beside each
 * range is one word for the inline paths, which read it without the lock. Being one word, it cannot tear.
 *
 * Invariants, all verified by ranges_check():
 *  - Every range is found from its start within `probe_count` probes.
 *  - A word is VACANT_WORD, or its range's start plus its class.
 */
#pragma once

#include "allocator/mistake.h"

/* Every pointer, NULL too, lies further from this than any chunk is long. */
#define VACANT_WORD (-((uintptr_t)1 << 32))

struct range {
    char *start; /* NULL in a vacant entry. */
    size_t size_bytes;
    uint32_t free_bytes; /* 0, except during a trim. */
    uint8_t class_index;
    uint8_t lead_shift; /* Unless 0, the heap's block begins 1 << lead_shift bytes before `start`. */
    bool is_reserved;   /* Preallocated, and so never given back. */
};

/* Followed by the words and then the ranges. */
struct range_table {
    struct range_table *outgrown; /* For its owner to chain those that may still be read. */
    size_t capacity;
};

struct ranges {
    struct range_table *table; /* NULL at first. */
    size_t count;              /* With the entries that have been promised. */
    size_t probe_count;
    unsigned shift;
};

INLINE size_t ranges_capacity(const struct ranges *ranges) {
    return ranges->table ? ranges->table->capacity : 0;
}

INLINE atomic_uintptr_t *range_words(struct range_table *table) {
    return (atomic_uintptr_t *)(table + 1);
}

INLINE struct range *ranges_at(const struct ranges *ranges, size_t position) {
    return (struct range *)(range_words(ranges->table) + ranges->table->capacity) + position;
}

/* The position of a key's nth probe, before it is masked. The odd step reaches every position. */
INLINE size_t range_probe(uintptr_t key, size_t probe) {
    return key + probe * (key * UINT64_C(0x9e3779b97f4a7c15) >> 32 | 1);
}

INLINE void *range_heap_block(const struct range *range) {
    return range->start - (range->lead_shift ? bit_of(range->lead_shift) : 0);
}

size_t range_table_bytes(size_t capacity);
/* Moves into `memory`. Gives the old table, whose words are now all vacant, or NULL. */
struct range_table *ranges_move(struct ranges *ranges, void *memory, size_t capacity);

/* The entry in which to put a range. The caller has raised `count` for it. `word` is as above. */
struct range *ranges_claim(struct ranges *ranges, const void *start, uintptr_t word);
/* Leaves `count` to the caller. */
void ranges_remove(struct ranges *ranges, struct range *range);

/* The range that has `address`, if it starts under the same key or the one before. Otherwise NULL. */
struct range *ranges_find(const struct ranges *ranges, const void *address);
/* The same for any range, by looking at them all. */
struct range *ranges_search(const struct ranges *ranges, const void *address);

const char *ranges_check(const struct ranges *ranges, size_t total_bytes);
