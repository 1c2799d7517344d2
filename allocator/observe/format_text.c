#include "allocator/observe/formats.h"

#include <string.h>

/* A part that is smaller than this is not worth anybody's trouble. */
#define NOTABLE_BYTES (4 * MIB)

/* Below these stand the runs and huge blocks, which are rows of the table of classes here. */
enum { LISTED_FIGURE_COUNT = FIGURE_COUNT - 4 };

static void write_process(struct output *output, const struct bh_stats *heaps, size_t count) {
    size_t footprint_bytes = 0, anonymous_bytes = heaps->anonymous_rss_bytes;
    /* A heap in its caller's memory maps nothing, and may lie inside a block of another. */
    for (size_t i = 0; i < count; i++)
        footprint_bytes += heaps[i].mapped_bytes ? heaps[i].footprint_bytes : 0;
    output_printf(
        output,
        "process\n  RSS        %10s\n  anonymous  %10s        RSS less code, files and shared memory\n",
        size_text(heaps->rss_bytes).text, size_text(anonymous_bytes).text);
    if (anonymous_bytes >= footprint_bytes)
        output_printf(
            output, "  elsewhere  %10s        anonymous less footprint: stacks, globals, other mappings\n\n",
            size_text(anonymous_bytes - footprint_bytes).text);
    else
        output_printf(output,
                      "  absent     %10s        footprint less anonymous: never touched, or swapped out\n\n",
                      size_text(footprint_bytes - anonymous_bytes).text);
}

static void write_figures(struct output *output, const struct bh_stats *stats) {
    for (size_t i = 0; i < LISTED_FIGURE_COUNT; i++) {
        size_t value = figure_value(&figures[i], stats);
        output_printf(output, "  %-10s ", figures[i].label);
        if (strstr(figures[i].key, "_count"))
            output_printf(output, "%10zu", value);
        else
            output_printf(output, "%10s", value == SIZE_MAX ? "none" : size_text(value).text);
        if (i < PART_COUNT)
            output_printf(output, " %3u %%  %s\n", percent_of(value, stats->footprint_bytes),
                          figures[i].meaning);
        else
            output_printf(output, "        %s\n", figures[i].meaning);
    }
}

static void write_advice(struct output *output, const struct bh_stats *stats) {
    size_t unused_bytes = max_size(stats->hole_bytes, max_size(stats->cached_bytes, stats->dirty_bytes));
    if (stats->footprint_bytes < NOTABLE_BYTES)
        return;
    if (unused_bytes < max_size(NOTABLE_BYTES, stats->footprint_bytes / 4))
        output_text(output,
                    "\n  Little is wasted. To see who allocated the live data, use the option profile=on.\n");
    else if (unused_bytes == stats->hole_bytes)
        output_text(output,
                    "\n  Fragmented: scattered live blocks pin their pages. New blocks will fill the holes;\n"
                    "  to give the pages back, the program must free or move the blocks that are left.\n");
    else
        output_text(output,
                    "\n  Free memory is being kept for reuse. malloc_trim() or bh_heap_trim() gives it back\n"
                    "  at once, and a limit bounds it.\n");
}

static void write_classes(struct output *output, const struct bh_stats *stats) {
    output_text(output, "\n  tier    size  live blocks        live      cached       slabs   full\n");
    FOR_EACH_CLASS_IN_USE(stats, class) {
        size_t live_bytes = class->live_count * class->size_bytes;
        output_printf(output, "  %-4s %7zu %12zu  %10s  %10s", tier_names[class->tier], class->size_bytes,
                      class->live_count, size_text(live_bytes).text,
                      size_text(class->cached_count * class->size_bytes).text);
        if (class->slab_bytes)
            output_printf(output, "  %10s  %3u %%", size_text(class->slab_bytes).text,
                          percent_of(live_bytes, class->slab_bytes));
        output_text(output, "\n");
    }
    if (stats->run_count)
        output_printf(output, "  run    other %12zu  %10s\n", stats->run_count,
                      size_text(stats->run_bytes).text);
    if (stats->huge_count)
        output_printf(output, "  huge         %12zu  %10s\n", stats->huge_count,
                      size_text(stats->huge_bytes).text);
}

static void write_orders(struct output *output, const struct bh_stats *stats) {
    size_t end_order = stats->order_count;
    while (end_order > 1 && !stats->free_block_counts[end_order - 1])
        end_order--;
    output_text(output, "\n  order      ");
    for (size_t order = 0; order < end_order; order++)
        output_printf(output, " %5zu", order);
    output_text(output, "\n  free blocks");
    for (size_t order = 0; order < end_order; order++)
        output_printf(output, " %5zu", stats->free_block_counts[order]);
    output_text(output, "\n");
}

void format_text(struct output *output, const struct bh_stats *heaps, size_t count) {
    if (count && heaps->rss_bytes)
        write_process(output, heaps, count);
    for (size_t i = 0; i < count; i++) {
        output_printf(output, "%sheap %llu \"", i ? "\n" : "", (unsigned long long)heaps[i].number);
        output_quoted(output, heaps[i].name, sizeof heaps[i].name, QUOTE_TERMINAL);
        output_text(output, "\"\n");
        write_figures(output, &heaps[i]);
        write_advice(output, &heaps[i]);
        write_classes(output, &heaps[i]);
        write_orders(output, &heaps[i]);
    }
}
