#include "allocator/observe/usage.h"

static bool add_depots(struct reader *reader, const struct depot *address, struct usage *usage) {
    VIEW_ARRAY(reader, depots, address, BIN_COUNT);
    for (unsigned bin = FIRST_SLAB_BIN; depots && bin < BIN_RUN; bin++)
        for (size_t slot = 0; slot < DEPOT_SLOT_COUNT; slot++)
            usage->cached_counts[bin] += free_list_count(PEEK(depots[bin].slots[slot]));
    return depots;
}

/* Until settle(), the live counts are of all blocks that are out, and the holes are all of the tiers' pages.
 */
static bool add_zone(struct reader *reader, const struct zone *address, struct usage *usage) {
    VIEW(reader, zone, address);
    if (!zone)
        return false;
    reader_lock(reader, &zone->lock);
    const struct buddy *buddy = &zone->buddy;
    size_t purging_count = zone->allowance.purging_page_count;
    usage->run_bytes += zone->run_page_count * PAGE_BYTES;
    usage->hole_bytes +=
        excess(buddy->used_page_count, zone->internal_page_count + purging_count) * PAGE_BYTES;
    usage->dirty_bytes += buddy->dirty_page_count * PAGE_BYTES;
    usage->metadata_bytes +=
        zone->internal_page_count * PAGE_BYTES + buddy->section_count * SECTION_TABLE_BYTES;
    for (unsigned bin = FIRST_SLAB_BIN; bin < BIN_COUNT; bin++)
        usage->live_counts[bin] += zone->out_counts[bin];
    for (unsigned bin = FIRST_SLAB_BIN; bin < FIRST_FIT_BIN; bin++)
        usage->slab_page_counts[bin] += zone->slabs.page_counts[bin];
    for (unsigned order = 0; order < ORDER_COUNT; order++)
        usage->free_block_counts[order] += buddy->free_block_counts[order];
    reader_unlock(reader, &zone->lock);
    return !zone->depots || add_depots(reader, zone->depots, usage);
}

/* Checking each link against the one back finds a list that changed meanwhile, and rules out a cycle. */
static bool add_cache_list(struct reader *reader, const struct cache *address, struct usage *usage) {
    for (const struct cache *previous = NULL; address;) {
        VIEW(reader, cache, address);
        if (!cache || cache->previous != previous)
            return false;
        for (unsigned bin = FIRST_SLAB_BIN; bin < BIN_RUN; bin++)
            usage->cached_counts[bin] += free_list_count(PEEK(cache->lists[bin]));
        for (unsigned lane = 1; lane < LANE_COUNT; lane++)
            for (unsigned bin = FIRST_SLAB_BIN; bin < STOCKED_BIN_COUNT; bin++)
                usage->cached_counts[bin] += free_list_count(PEEK(cache->stocks[lane][bin]));
        previous = address;
        address = cache->next;
    }
    return true;
}

static bool add_caches(struct reader *reader, const struct caches *caches, struct usage *usage) {
    reader_lock(reader, &caches->lock);
    usage->thread_count = PEEK(caches->thread_count);
    bool is_whole =
        add_cache_list(reader, caches->first, usage) && add_cache_list(reader, caches->first_parked, usage);
    reader_unlock(reader, &caches->lock);
    return is_whole;
}

static void add_huge(struct reader *reader, const struct huge *huge, struct usage *usage) {
    reader_lock(reader, &huge->lock);
    usage->huge_bytes = huge->live_bytes;
    usage->huge_count = huge->count;
    usage->dirty_bytes += PEEK(huge->spare_bytes);
    reader_unlock(reader, &huge->lock);
}

/* The counters were read at slightly different times, so differences are kept from going below zero. */
static void settle(struct usage *usage) {
    usage->live_bytes = usage->run_bytes;
    for (unsigned bin = FIRST_SLAB_BIN; bin < BIN_RUN; bin++) {
        usage->cached_counts[bin] = min_size(usage->cached_counts[bin], usage->live_counts[bin]);
        usage->live_counts[bin] -= usage->cached_counts[bin];
        usage->live_bytes += usage->live_counts[bin] * bin_bytes(bin);
        usage->cached_bytes += usage->cached_counts[bin] * bin_bytes(bin);
    }
    usage->hole_bytes = excess(usage->hole_bytes, usage->live_bytes + usage->cached_bytes);
    usage->live_bytes += usage->huge_bytes;
    usage->footprint_bytes = usage->live_bytes + usage->cached_bytes + usage->hole_bytes +
                             usage->dirty_bytes + usage->metadata_bytes;
    usage->peak_bytes = max_size(usage->peak_bytes, usage->footprint_bytes);
}

bool usage_read_through(struct reader *reader, const struct instance *address, struct usage *usage) {
    VIEW(reader, instance, address);
    if (!instance)
        return false;
    const struct heap *heap = &instance->heap;
    *usage = (struct usage){.peak_bytes = PEEK(heap->space.peak_bytes),
                            .limit_bytes = PEEK(heap->space.limit_bytes),
                            .mapped_bytes = PEEK(heap->space.mapped_bytes),
                            .purged_bytes = PEEK(heap->space.purged_bytes),
                            .failure_count = PEEK(instance->failure_count)};
    size_t zone_count = heap_zone_count(heap);
    if (zone_count > ZONE_MAX_COUNT || !add_caches(reader, &instance->caches, usage))
        return false;
    for (size_t i = 0; i < zone_count; i++)
        if (!add_zone(reader, heap->zones[i], usage))
            return false;
    add_huge(reader, &heap->huge, usage);
    settle(usage);
    return true;
}

void usage_read(struct instance *instance, struct usage *usage) {
    usage_read_through(&local_reader, instance, usage);
}
