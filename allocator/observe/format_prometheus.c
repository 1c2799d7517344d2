#include "allocator/observe/formats.h"

#include <stdio.h>
#include <string.h>

static void begin_family(struct output *output, const char *name, const char *meaning, bool only_grows) {
    output_printf(output, "# HELP buddyheap_%s %s\n# TYPE buddyheap_%s %s\n", name, meaning, name,
                  only_grows ? "counter" : "gauge");
}

/* Leaves the labels open. Heaps may share a name, so the number is what keeps their series apart. */
static void begin_series(struct output *output, const char *name, const struct bh_stats *stats) {
    output_printf(output, "buddyheap_%s{heap=\"", name);
    output_quoted(output, stats->name, sizeof stats->name, QUOTE_PROMETHEUS);
    output_printf(output, "\",number=\"%llu\"", (unsigned long long)stats->number);
}

static void write_figure(struct output *output, const struct figure *figure, const struct bh_stats *heaps,
                         size_t count) {
    /* Prometheus keeps the suffix _count for histograms. */
    char name[48];
    (void)snprintf(name, sizeof name, "%s%s", strstr(figure->key, "_count") ? figure->label : figure->key,
                   figure->only_grows ? "_total" : "");
    begin_family(output, name, figure->meaning, figure->only_grows);
    for (const struct bh_stats *stats = heaps; stats < heaps + count; stats++)
        if (figure_value(figure, stats) != SIZE_MAX) {
            begin_series(output, name, stats);
            output_printf(output, "} %zu\n", figure_value(figure, stats));
        }
}

static void write_classes(struct output *output, const char *name, const char *meaning, size_t offset,
                          const struct bh_stats *heaps, size_t count) {
    begin_family(output, name, meaning, false);
    for (const struct bh_stats *stats = heaps; stats < heaps + count; stats++)
        FOR_EACH_CLASS_IN_USE(stats, class) {
            if (offset == offsetof(struct bh_class_stats, slab_bytes) && class->tier != BH_TIER_SLAB)
                continue;
            begin_series(output, name, stats);
            output_printf(output, ",tier=\"%s\",size=\"%zu\"} %zu\n", tier_names[class->tier],
                          class->size_bytes, *(const size_t *)((const char *)class + offset));
        }
}

void format_prometheus(struct output *output, const struct bh_stats *heaps, size_t count) {
    if (!count)
        return;
    if (heaps->rss_bytes) {
        begin_family(output, "rss_bytes", "the whole process's resident memory", false);
        output_printf(output, "buddyheap_rss_bytes %zu\n", heaps->rss_bytes);
        begin_family(output, "anonymous_rss_bytes", "the part of it that is neither a file's nor shared",
                     false);
        output_printf(output, "buddyheap_anonymous_rss_bytes %zu\n", heaps->anonymous_rss_bytes);
    }
    for (const struct figure *figure = figures; figure < figures + FIGURE_COUNT; figure++)
        write_figure(output, figure, heaps, count);
    write_classes(output, "class_live_blocks", "live blocks of one size",
                  offsetof(struct bh_class_stats, live_count), heaps, count);
    write_classes(output, "class_cached_blocks", "free blocks of one size in thread caches",
                  offsetof(struct bh_class_stats, cached_count), heaps, count);
    write_classes(output, "class_slab_bytes", "pages that are cut into one size",
                  offsetof(struct bh_class_stats, slab_bytes), heaps, count);
    begin_family(output, "free_blocks", "free buddy blocks of 4096 << order bytes", false);
    for (const struct bh_stats *stats = heaps; stats < heaps + count; stats++)
        for (size_t order = 0; order < stats->order_count; order++) {
            begin_series(output, "free_blocks", stats);
            output_printf(output, ",order=\"%zu\"} %zu\n", order, stats->free_block_counts[order]);
        }
}
