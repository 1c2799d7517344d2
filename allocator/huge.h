/* Huge blocks: each has a mapping of its own, which grows and shrinks without being copied.
 *
 * A program that frees one and soon wants another gets the old mapping back, with its pages still resident.
 *
 * Invariants, all verified by huge_check():
 *  - The live blocks are sorted by address and do not overlap, and their sizes add up to live_bytes.
 */
#pragma once

#include "allocator/density.h"
#include "allocator/mistake.h"
#include "allocator/space.h"

enum { HUGE_INLINE_COUNT = 8, HUGE_SPARE_COUNT = 8 };

struct mapping {
    char *start;
    size_t size_bytes;
};

struct huge {
    struct space *space;
    struct lock lock;
    struct mapping *blocks; /* inline_blocks, or a mapping. */
    size_t count, capacity, live_bytes;
    struct mapping inline_blocks[HUGE_INLINE_COUNT];

    struct mapping spares[HUGE_SPARE_COUNT];
    uint64_t spare_since_ns[HUGE_SPARE_COUNT];
    atomic_size_t spare_bytes;
    uint64_t last_give_ns;
    bool spares_pay;
    struct density density;
};

void huge_init(struct huge *huge, struct space *space);
/* Unmaps everything, live blocks too. */
void huge_destroy(struct huge *huge);

void *huge_take(struct huge *huge, size_t size_bytes, size_t alignment, bool zeroed);
/* Keeps the mapping if that has paid lately and all spares then fit in `spare_limit_bytes`. False if no such
 * block is live. */
bool huge_give(struct huge *huge, void *block, size_t spare_limit_bytes);
/* NULL leaves the block whole. */
void *huge_resize(struct huge *huge, void *block, size_t size_bytes);

/* Says what is wrong with freeing `address`, if anything, and the size of the block that it is in, if any. */
enum mistake huge_identify(struct huge *huge, const void *address, size_t *size_bytes);

/* Unmaps the spares that have been unused too long by `now_ns`; with UINT64_MAX, all. */
void huge_drop_spares(struct huge *huge, uint64_t now_ns);

const char *huge_check(struct huge *huge);
