#include "allocator/process/usage.h"

static void add_zone(struct usage *usage, struct zone *zone) {
    lock_acquire(&zone->lock);
    const struct buddy *buddy = &zone->buddy;
    usage->live_bytes += zone->run_page_count * PAGE_BYTES;
    usage->hole_bytes +=
        (buddy->used_page_count - zone->internal_page_count - zone->allowance.purging_page_count) *
        PAGE_BYTES;
    usage->dirty_bytes += buddy->dirty_page_count * PAGE_BYTES;
    usage->metadata_bytes +=
        zone->internal_page_count * PAGE_BYTES + buddy->section_count * SECTION_TABLE_BYTES;
    for (unsigned bin = 0; bin < BIN_COUNT; bin++)
        usage->live_counts[bin] += zone->out_counts[bin];
    for (unsigned order = 0; order < ORDER_COUNT; order++)
        usage->free_block_counts[order] += buddy->free_block_counts[order];
    zone_unlock(zone);
}

void usage_read(struct instance *instance, struct usage *usage) {
    struct heap *heap = &instance->heap;
    *usage = (struct usage){.peak_bytes = PEEK(heap->space.peak_bytes),
                            .mapped_bytes = PEEK(heap->space.mapped_bytes),
                            .purged_bytes = PEEK(heap->space.purged_bytes),
                            .failure_count = PEEK(instance->failure_count)};
    for (size_t i = 0; i < heap_zone_count(heap); i++)
        add_zone(usage, heap->zones[i]);
    caches_count_blocks(&instance->caches, usage->cached_counts);
    for (unsigned bin = FIRST_SLAB_BIN; bin < BIN_RUN; bin++) {
        usage->cached_counts[bin] = min_size(usage->cached_counts[bin], usage->live_counts[bin]);
        usage->live_counts[bin] -= usage->cached_counts[bin];
        usage->live_bytes += usage->live_counts[bin] * bin_bytes(bin);
        usage->cached_bytes += usage->cached_counts[bin] * bin_bytes(bin);
    }
    usage->hole_bytes -= usage->live_bytes + usage->cached_bytes;

    lock_acquire(&heap->huge.lock);
    usage->huge_bytes = heap->huge.live_bytes;
    usage->huge_count = heap->huge.count;
    usage->dirty_bytes += PEEK(heap->huge.spare_bytes);
    lock_release(&heap->huge.lock);
    usage->live_bytes += usage->huge_bytes;
    usage->footprint_bytes = usage->live_bytes + usage->cached_bytes + usage->hole_bytes +
                             usage->dirty_bytes + usage->metadata_bytes;
}
