/* Slabs: single pages cut into equal slots, for blocks of up to 1 KiB. The caller holds the zone's lock.
 *
 * The arena's bitmap of starts records which slots are out, so a slab has no header, slots come out in
 * address order, and no block straddles two pages: one survivor pins one page at most.
 *
 * A sparse slab can change its bin, so that its holes serve other sizes. The few blocks that it still has
 * stay where they are, as "lodgers", and block the new slots that they overlap.
 *
 * Invariants, all verified by slabs_check():
 *  - All cells of a slab have its bin, and its starts lie on that bin's slots and overlap no lodger.
 *  - A slab with a slot to give is in the index; an empty one is there under SLAB_KEY_EMPTY.
 */
#pragma once

#include "allocator/buddy.h"
#include "allocator/lane.h"

struct slabs {
    struct buddy *buddy;
    struct pages reserves[LANE_COUNT]; /* Taken from the buddy, and not yet slabs. */
    size_t empty_count, sparse_count;
    size_t page_counts[FIRST_FIT_BIN];
    uint64_t slot_starts[FIRST_FIT_BIN][CELLS_PER_PAGE];
    uint8_t sparse_limits[FIRST_FIT_BIN]; /* The most blocks that a sparse slab has. */
};

INLINE size_t slots_per_slab(unsigned bin) {
    return (uint32_t)PAGE_BYTES / bin_sizes[bin];
}

void slabs_init(struct slabs *slabs, struct buddy *buddy);

/* Takes up to `wanted_count` slots, 1 or more, in address order within each slab. 0 means it needs pages. */
size_t slabs_take(struct slabs *slabs, unsigned bin, unsigned lane, void **blocks, size_t wanted_count);
/* Takes every slot of up to `max_count` adjacent slabs, if the bin has no part-full one and there are pages.
 */
struct pages slabs_take_whole(struct slabs *slabs, unsigned bin, unsigned lane, size_t max_count);
/* Fills a lane's reserve, which must be empty. */
void slabs_supply(struct slabs *slabs, unsigned lane, struct pages pages);
/* Changes a sparse slab of another bin to this one, with at least one slot free. False if none will do. */
bool slabs_convert(struct slabs *slabs, unsigned bin);

/* Gives back blocks from the start of `blocks`, as long as they are in `arena` and are out. Returns how many.
 */
size_t slabs_give(struct slabs *slabs, struct arena *arena, void *const *blocks, size_t count);

/* Returns the empty slabs of one arena to the buddy. False if no arena had any. */
bool slabs_release_empty(struct slabs *slabs);
void slabs_release_reserves(struct slabs *slabs);

/* A lodger is its bin above its offset in the page, counted in 16 bytes; 0 is a vacant entry. */
INLINE unsigned lodger_bin(unsigned lodger) {
    return lodger >> 8;
}

INLINE size_t lodger_offset(unsigned lodger) {
    return (lodger & 0xff) * MIN_ALIGNMENT;
}

/* The bin of the lodger at `offset`, or BIN_NONE. Needs no lock, after bin_of_start() has found nothing. */
unsigned slab_lodger_bin(const struct arena *arena, size_t offset);

const char *slabs_check(const struct slabs *slabs);
