#include "allocator/observe/stats.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Static_assert(BIN_RUN - FIRST_SLAB_BIN <= BH_STATS_MAX_CLASSES, "each bin has a row");
_Static_assert((int)ORDER_COUNT <= BH_STATS_MAX_ORDERS, "each order has a count");

static enum bh_tier tier_of_bin(unsigned bin) {
    if (bin < FIRST_FIT_BIN)
        return BH_TIER_SLAB;
    return bin < FIRST_PAGE_BIN ? BH_TIER_FIT : BH_TIER_RUN;
}

void stats_from_usage(struct bh_stats *stats, const struct usage *usage, uint64_t number, const char *name) {
    *stats = (struct bh_stats){.number = number,
                               .footprint_bytes = usage->footprint_bytes,
                               .live_bytes = usage->live_bytes,
                               .cached_bytes = usage->cached_bytes,
                               .hole_bytes = usage->hole_bytes,
                               .dirty_bytes = usage->dirty_bytes,
                               .metadata_bytes = usage->metadata_bytes,
                               .peak_bytes = usage->peak_bytes,
                               .limit_bytes = usage->limit_bytes,
                               .mapped_bytes = usage->mapped_bytes,
                               .purged_bytes = usage->purged_bytes,
                               .failure_count = usage->failure_count,
                               .thread_count = usage->thread_count,
                               .run_count = usage->live_counts[BIN_RUN],
                               .run_bytes = usage->run_bytes,
                               .huge_count = usage->huge_count,
                               .huge_bytes = usage->huge_bytes,
                               .order_count = ORDER_COUNT};
    memcpy(stats->name, name, strnlen(name, sizeof stats->name - 1));
    memcpy(stats->free_block_counts, usage->free_block_counts, sizeof usage->free_block_counts);
    for (unsigned bin = FIRST_SLAB_BIN; bin < BIN_RUN; bin++)
        stats->classes[stats->class_count++] = (struct bh_class_stats){
            .size_bytes = bin_bytes(bin),
            .live_count = usage->live_counts[bin],
            .cached_count = usage->cached_counts[bin],
            .slab_bytes = bin < FIRST_FIT_BIN ? usage->slab_page_counts[bin] * PAGE_BYTES : 0,
            .tier = tier_of_bin(bin)};
}

void stats_add_rss(struct bh_stats *stats, const char *statm_path) {
    int saved_errno = errno, fd = open(statm_path, O_RDONLY | O_CLOEXEC);
    char text[128] = {0};
    if (fd >= 0 && read(fd, text, sizeof text - 1) > 0) {
        /* In pages: mapped, resident, and resident but backed by a file or shared. */
        char *rest = text + strcspn(text, " ");
        size_t resident_count = strtoul(rest, &rest, 10), shared_count = strtoul(rest, NULL, 10);
        stats->rss_bytes = resident_count * (size_t)getpagesize();
        stats->anonymous_rss_bytes = excess(resident_count, shared_count) * (size_t)getpagesize();
    }
    if (fd >= 0)
        close(fd);
    errno = saved_errno;
}
