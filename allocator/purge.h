/* Gives a zone's unused pages back to the kernel.
 *
 * A zone may keep a small floor, plus an allowance that it earns by needing pages again and that decays with
 * every tick. Only the buddy's pages are ever purged: the tiers hand theirs over first. The system call is
 * made outside the zone's lock, with the pages taken out of the buddy so that nobody is given them meanwhile.
 */
#pragma once

#include "allocator/zone.h"

/* The pages that the zone may retain, before any cap. */
size_t purge_allowance_pages(struct zone *zone) REQUIRES(zone->lock);
/* What the zone needs beside its live pages because of how they lie. It is no part of any burst, so it may
 * stay even if nobody will come to purge it, and it goes as soon as a burst does. */
size_t purge_slack_pages(struct zone *zone) REQUIRES(zone->lock);
/* Whether the zone retains so much more than `keep_count` pages that a purge is worth its cost. */
bool purge_is_due(struct zone *zone, size_t keep_count) REQUIRES(zone->lock);
void purge_decay(struct zone *zone, uint64_t tick_count) REQUIRES(zone->lock);

/* Purges until the zone retains `keep_count` pages at most, as far as the kernel lets it. Unmaps empty
 * arenas; the last one only if `keep_count` is 0. */
void purge_zone(struct zone *zone, size_t keep_count);
/* Sweeps the tables of a few arenas from which more has been purged than their tables take up. True if there
 * may be others. The caller holds no lock. */
bool purge_sweep_tables(struct zone *zone);
