#include "allocator/observe/formats.h"

static void write_heap(struct output *output, const struct bh_stats *stats) {
    output_text(output, "\n  {\"name\": \"");
    output_quoted(output, stats->name, sizeof stats->name, QUOTE_JSON);
    output_printf(output, "\", \"number\": %llu,", (unsigned long long)stats->number);
    for (const struct figure *figure = figures; figure < figures + FIGURE_COUNT; figure++) {
        size_t value = figure_value(figure, stats);
        output_printf(output, value == SIZE_MAX ? "\n   \"%s\": null," : "\n   \"%s\": %zu,", figure->key,
                      value);
    }
    output_text(output, "\n   \"free_block_counts\": [");
    for (size_t order = 0; order < stats->order_count; order++)
        output_printf(output, "%s%zu", order ? ", " : "", stats->free_block_counts[order]);
    output_text(output, "],\n   \"classes\": [");
    const char *comma = "";
    FOR_EACH_CLASS_IN_USE(stats, class) {
        output_printf(
            output,
            "%s\n    {\"tier\": \"%s\", \"size_bytes\": %zu, \"live_count\": %zu, \"cached_count\": %zu, "
            "\"slab_bytes\": %zu}",
            comma, tier_names[class->tier], class->size_bytes, class->live_count, class->cached_count,
            class->slab_bytes);
        comma = ",";
    }
    output_text(output, "]}");
}

void format_json(struct output *output, const struct bh_stats *heaps, size_t count) {
    output_text(output, "{\"format\": 1,");
    if (count && heaps->rss_bytes)
        output_printf(output, " \"rss_bytes\": %zu, \"anonymous_rss_bytes\": %zu,", heaps->rss_bytes,
                      heaps->anonymous_rss_bytes);
    output_text(output, " \"heaps\": [");
    for (size_t i = 0; i < count; i++) {
        output_text(output, i ? "," : "");
        write_heap(output, &heaps[i]);
    }
    output_text(output, "]}\n");
}
