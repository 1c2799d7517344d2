/* Finds better places for blocks that keep mostly empty pages resident. The caller holds the zone's lock.
 *
 * A slab's block goes to the slab that would be used next anyway, so the others drain. Fit blocks are packed
 * end to end in fresh windows, because filling the holes between scattered blocks would only pin those too.
 * A packed window is never sparse, so moving comes to an end.
 */
#pragma once

#include "allocator/zone.h"

/* In both, `block` is out under `bin`. */
bool compact_would_help(struct zone *zone, const void *block, unsigned bin) REQUIRES(zone->lock);
/* Takes a block of the same bin in a better place, or gives NULL. */
void *compact_take(struct zone *zone, const void *block, unsigned bin) REQUIRES(zone->lock);
