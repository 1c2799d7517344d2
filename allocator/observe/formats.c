#include "allocator/observe/formats.h"

#define FIGURE(member, label, meaning, only_grows)                                                           \
    { #member, offsetof(struct bh_stats, member), label, meaning, only_grows }

const struct figure figures[FIGURE_COUNT] = {
    FIGURE(live_bytes, "live", "the program's blocks; pages that it never touched are not resident", false),
    FIGURE(cached_bytes, "cached", "free blocks in thread caches", false),
    FIGURE(hole_bytes, "holes", "free room on slab and fit pages", false),
    FIGURE(dirty_bytes, "dirty", "free pages not yet given back", false),
    FIGURE(metadata_bytes, "metadata", "the allocator's tables", false),
    FIGURE(footprint_bytes, "footprint", "live + cached + holes + dirty + metadata", false),
    FIGURE(peak_bytes, "peak", "the highest footprint so far", false),
    FIGURE(limit_bytes, "limit", "the footprint at which requests fail", false),
    FIGURE(mapped_bytes, "mapped", "address space, resident or not", false),
    FIGURE(purged_bytes, "purged", "given back so far from pages that stayed mapped", true),
    FIGURE(failure_count, "failures", "requests that have failed so far", true),
    FIGURE(thread_count, "threads", "threads that have a cache", false),
    FIGURE(run_count, "runs", "live runs of pages that are in no class", false),
    FIGURE(run_bytes, "in runs", "the size of the runs that are in no class", false),
    FIGURE(huge_count, "huge_blocks", "live blocks with a mapping of their own", false),
    FIGURE(huge_bytes, "in huge blocks", "the size of the blocks with a mapping of their own", false),
};

const char *const tier_names[3] = {[BH_TIER_SLAB] = "slab", [BH_TIER_FIT] = "fit", [BH_TIER_RUN] = "run"};

bool format_stats(struct output *output, const struct bh_stats *heaps, size_t count,
                  enum bh_stats_format format) {
    if (format == BH_STATS_TEXT)
        format_text(output, heaps, count);
    else if (format == BH_STATS_JSON)
        format_json(output, heaps, count);
    else if (format == BH_STATS_PROMETHEUS)
        format_prometheus(output, heaps, count);
    else
        return false;
    return true;
}
