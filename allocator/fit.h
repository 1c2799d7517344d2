/* The fit tier: blocks of 1 to 64 KiB, mixed on shared pages. The caller holds the zone's lock.
 *
 * The tier's pages need no boundaries of their own: every 128-byte granule of them is in a block, a hole or a
 * tail, and holes merge wherever they meet. A request takes the start of the hole that the policy names,
 * among those that are long enough. Only if there is none does it cut its lane's tail, which is fresh memory.
 *
 * Invariants, all verified by fit_check():
 *  - Blocks, holes and tails do not overlap, and between them they fill whole pages that are not free.
 *  - No hole is as long as FIT_HOLE_MAX_GRANULES: the pages of one that would be go back to the buddy.
 */
#pragma once

#include "allocator/buddy.h"
#include "allocator/lane.h"

/* The shortest length that has the last key. */
#define FIT_HOLE_MAX_GRANULES ((size_t)960)

/* Lengths are compared by bin, eight to an octave. Ties go to the lowest arena and then the lowest address.
 */
enum fit_policy { FIT_BEST, FIT_FIRST, FIT_WORST };

struct granules {
    struct arena *arena;
    size_t first, end;
};

struct fit {
    struct buddy *buddy;
    enum fit_policy policy;
    struct granules tails[LANE_COUNT];
    size_t hole_page_count; /* Pages that lie wholly in a hole. */
};

/* NULL means that it needs pages. */
void *fit_take(struct fit *fit, unsigned bin, unsigned lane);
/* Makes these pages, with the holes on either side, the lane's tail. The old tail becomes a hole. */
void fit_supply(struct fit *fit, unsigned lane, struct pages pages);
/* False if no such block is out. */
bool fit_give(struct fit *fit, struct arena *arena, void *block, unsigned bin);
/* Changes a block's bin where it stands. False if it has no room to grow. */
bool fit_resize(struct fit *fit, struct arena *arena, void *block, unsigned old_bin, unsigned new_bin);

/* Returns the pages in one arena's holes to the buddy. False if no arena had any. */
bool fit_release_holes(struct fit *fit);
void fit_release_tails(struct fit *fit);

const char *fit_check(const struct fit *fit);
