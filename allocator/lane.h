/* Lanes keep the blocks of different call sites on different pages while a heap grows.
 *
 * Blocks from one site tend to die together. If a burst's few survivors come from a site of their own, they
 * then pin a few pages and not one each. Only fresh memory belongs to a lane: holes serve everyone, so lanes
 * never make a heap larger than their reserves. Lane 0 is for memory that is taken with no regard to the
 * site.
 */
#pragma once

#include "allocator/base.h"

enum { LANE_COUNT = 7, SITE_HASH_BITS = 10 };

struct site_lanes {
    _Atomic uint8_t by_hash[1 << SITE_HASH_BITS]; /* 0 until a site is given a lane. Any value is safe. */
    atomic_uint assigned_count;
};

INLINE size_t site_hash(const void *site) {
    return (uint32_t)((uint32_t)(uintptr_t)site * 0x9e3779b1U) >> (32 - SITE_HASH_BITS);
}

INLINE unsigned lane_of_site(const struct site_lanes *lanes, const void *site) {
    return PEEK(lanes->by_hash[site_hash(site)]);
}

/* Lanes are dealt in turn, so sites that become active together get different ones. */
INLINE unsigned lane_assign(struct site_lanes *lanes, const void *site) {
    unsigned lane = lane_of_site(lanes, site);
    if (!lane) {
        lane = 1 + lanes->assigned_count++ % (LANE_COUNT - 1);
        POKE(lanes->by_hash[site_hash(site)], (uint8_t)lane);
    }
    return lane;
}
