#include "allocator/cli/map.h"

#include "allocator/observe/formats.h"

/* In pixels. */
enum { MARGIN = 16, LINE = 18, CELL = 3, LABEL_WIDTH = 124, SWATCH = 12, LEGEND_COLUMN = 118, BAND_GAP = 6 };

enum {
    ROW_CELLS = 256,
    BAND_WIDTH = ROW_CELLS * CELL,
    WIDTH = 2 * MARGIN + LABEL_WIDTH + BAND_WIDTH,
    /* Beyond this a cell stands for several pages, which keeps the file to a megabyte or so. */
    MAX_CELLS = 1 << 17,
    FULLNESS_COUNT = 4,
};

/* A style is a kind and, for the kinds that hold blocks, a quarter of fullness. */
enum { STYLE_COUNT = PAGE_KIND_COUNT * FULLNESS_COUNT };

static const struct {
    const char *label, *colours[FULLNESS_COUNT];
} kinds[PAGE_KIND_COUNT] = {
    [PAGE_CLEAN] = {"free, not resident", {"#f3f3f3"}},
    [PAGE_DIRTY] = {"free, still resident (dirty)", {"#d7301f"}},
    [PAGE_VACANT] = {"in a tier, with no block", {"#fdb863"}},
    [PAGE_METADATA] = {"tables, resident as needed", {"#8c8c8c"}},
    [PAGE_SLAB] = {"slab: small blocks", {"#b5d4ee", "#6baed6", "#2f7ebc", "#08407f"}},
    [PAGE_FIT] = {"fit: mid-sized blocks", {"#bfe5b8", "#74c476", "#319a50", "#005a24"}},
    [PAGE_RUN] = {"runs of whole pages", {"#6a3d9a"}},
};

static const char *const part_colours[PART_COUNT] = {"#333333", "#1fa8a0", "#fdb863", "#d7301f", "#8c8c8c"};

static unsigned style_of(unsigned kind, size_t out_bytes, size_t page_count) {
    size_t quarter = excess(out_bytes, 1) * FULLNESS_COUNT / (page_count * PAGE_BYTES);
    return kind * FULLNESS_COUNT + (kinds[kind].colours[1] ? (unsigned)quarter : 0);
}

static const char *colour_of(unsigned style) {
    return kinds[style / FULLNESS_COUNT].colours[style % FULLNESS_COUNT];
}

/* That of the commonest kind among the pages. */
static unsigned style_of_cell(const struct page_use *pages, size_t count) {
    size_t counts[PAGE_KIND_COUNT] = {0}, out_bytes[PAGE_KIND_COUNT] = {0};
    unsigned commonest = pages->kind;
    for (const struct page_use *page = pages; page < pages + count; page++) {
        out_bytes[page->kind] += page->out_bytes;
        if (++counts[page->kind] > counts[commonest])
            commonest = page->kind;
    }
    return style_of(commonest, out_bytes[commonest], counts[commonest]);
}

static void draw_box(struct output *output, size_t x, size_t y, size_t width, size_t height,
                     const char *colour) {
    output_printf(output, "<rect x=\"%zu\" y=\"%zu\" width=\"%zu\" height=\"%zu\" fill=\"%s\"/>\n", x, y,
                  width, height, colour);
}

/* For our own words. `y` is the top of the line. */
#define DRAW_TEXT(output, x, y, format, ...)                                                                 \
    output_printf(output, "<text x=\"%zu\" y=\"%zu\">" format "</text>\n", (size_t)(x), (size_t)(y) + 11,    \
                  __VA_ARGS__)

static void draw_key(struct output *output, size_t x, size_t y, const char *colour, const char *label,
                     size_t size_bytes) {
    draw_box(output, x, y, SWATCH, SWATCH, colour);
    DRAW_TEXT(output, x + SWATCH + 5, y, "%s%s%s", label, *label ? " " : "", size_text(size_bytes).text);
}

/* Each of these draws at `y`, and gives the `y` below. */
static size_t draw_footprint(struct output *output, size_t y, const struct bh_stats *stats) {
    output_printf(output, "<text x=\"%d\" y=\"%zu\" class=\"h\">Heap %llu \"", MARGIN, y + 11,
                  (unsigned long long)stats->number);
    output_quoted(output, stats->name, sizeof stats->name, QUOTE_XML);
    output_printf(output, "\": footprint %s</text>\n", size_text(stats->footprint_bytes).text);
    size_t sum_bytes = 0, left = 0, full_width = WIDTH - 2 * MARGIN;
    for (size_t part = 0; part < PART_COUNT; part++) {
        size_t size_bytes = figure_value(&figures[part], stats);
        sum_bytes = min_size(sum_bytes + min_size(size_bytes, SIZE_MAX - sum_bytes), stats->footprint_bytes);
        size_t right =
            (size_t)((double)full_width * (double)sum_bytes / (double)max_size(stats->footprint_bytes, 1));
        draw_box(output, MARGIN + left, y + LINE + 2, right - left, 14, part_colours[part]);
        draw_key(output, MARGIN + part * full_width / PART_COUNT, y + 2 * LINE + 4, part_colours[part],
                 figures[part].label, size_bytes);
        left = right;
    }
    return y + 4 * LINE;
}

static size_t draw_legend(struct output *output, size_t y, const struct census *census, size_t cell_pages) {
    static const char *const quarters[] = {"to 25 % full", "to 50 %", "to 75 %", "to 100 %"};
    size_t sizes[STYLE_COUNT] = {0}, first_x = MARGIN + LABEL_WIDTH + 20,
           other_x = first_x + FULLNESS_COUNT * LEGEND_COLUMN;
    for (const struct arena_census *arena = census->arenas; arena < census->arenas + census->arena_count;
         arena++)
        for (size_t page = 0; page < arena->page_count; page++)
            sizes[style_of_cell(&arena->pages[page], 1)] += PAGE_BYTES;
    DRAW_TEXT(output, MARGIN, y, "A cell is %s", size_text(cell_pages * PAGE_BYTES).text);
    for (unsigned quarter = 0; quarter < FULLNESS_COUNT; quarter++)
        DRAW_TEXT(output, first_x + quarter * LEGEND_COLUMN, y, "%s", quarters[quarter]);
    for (unsigned kind = 0; kind < PAGE_SLAB; kind++)
        draw_key(output, other_x, y + kind * LINE, kinds[kind].colours[0], kinds[kind].label,
                 sizes[kind * FULLNESS_COUNT]);
    for (unsigned kind = PAGE_SLAB; kind < PAGE_KIND_COUNT; kind++) {
        y += LINE;
        DRAW_TEXT(output, MARGIN, y, "%s", kinds[kind].label);
        for (unsigned quarter = kinds[kind].colours[1] ? 0 : FULLNESS_COUNT - 1; quarter < FULLNESS_COUNT;
             quarter++) {
            unsigned style = style_of(kind, (quarter + 1) * PAGE_BYTES / FULLNESS_COUNT, 1);
            draw_key(output, first_x + quarter * LEGEND_COLUMN, y, colour_of(style), "", sizes[style]);
        }
    }
    return y + LINE + 10;
}

/* One path for each style in a row, with a stroke for each run of cells. */
static void draw_row(struct output *output, size_t y, const unsigned *styles, size_t count) {
    uint64_t present = 0;
    for (size_t cell = 0; cell < count; cell++)
        present |= bit_of(styles[cell]);
    for (; present; present &= present - 1) {
        output_printf(output, "<path stroke=\"%s\" d=\"M0 %zu.5", colour_of(lowest_bit(present)), y);
        for (size_t first = 0, end, pen = 0; first < count; first = end) {
            for (end = first + 1; end < count && styles[end] == styles[first];)
                end++;
            if (styles[first] == lowest_bit(present)) {
                output_printf(output, "m%zu 0h%zu", first - pen, end - first);
                pen = end;
            }
        }
        output_text(output, "\"/>");
    }
}

static size_t draw_arena(struct output *output, size_t y, const struct arena_census *arena,
                         size_t cell_pages) {
    size_t row_count = 0;
    output_printf(output, "<g transform=\"translate(%d %zu) scale(%d)\"><title>arena at %#zx</title>",
                  MARGIN + LABEL_WIDTH, y, CELL, (size_t)arena->address);
    for (size_t page = 0; page < arena->page_count; row_count++) {
        unsigned styles[ROW_CELLS];
        size_t count = 0;
        for (; count < ROW_CELLS && page < arena->page_count; page += cell_pages)
            styles[count++] =
                style_of_cell(&arena->pages[page], min_size(cell_pages, arena->page_count - page));
        draw_row(output, row_count, styles, count);
    }
    output_text(output, "</g>\n");
    bool has_label = row_count * CELL >= SWATCH || cell_pages == 1;
    if (has_label)
        DRAW_TEXT(output, MARGIN, y, "%#zx", (size_t)arena->address);
    return y + (has_label ? max_size(row_count * CELL, SWATCH) + BAND_GAP : row_count * CELL + 1);
}

static size_t pages_per_cell(const struct census *census) {
    size_t page_count = 0, largest_count = 0, cell_pages = 1;
    for (size_t i = 0; i < census->arena_count; i++) {
        page_count += census->arenas[i].page_count;
        largest_count = max_size(largest_count, census->arenas[i].page_count);
    }
    while (page_count / cell_pages > MAX_CELLS && largest_count / cell_pages > ROW_CELLS)
        cell_pages *= 2;
    return cell_pages;
}

static size_t draw_heap(struct output *output, size_t y, const struct bh_stats *stats,
                        const struct census *census) {
    size_t cell_pages = pages_per_cell(census);
    y = draw_footprint(output, y, stats);
    if (census->arena_count)
        y = draw_legend(output, y, census, cell_pages);
    for (size_t i = 0; i < census->arena_count; i++)
        y = draw_arena(output, y, &census->arenas[i], cell_pages);
    if (stats->huge_count) {
        DRAW_TEXT(output, MARGIN, y + 4, "Outside the arenas, in mappings of their own: %s in %zu huge %s",
                  size_text(stats->huge_bytes).text, stats->huge_count,
                  stats->huge_count == 1 ? "block" : "blocks");
        y += LINE;
    }
    return y + MARGIN;
}

static size_t draw_all(struct output *output, const struct snapshot *snapshot, const char *title) {
    output_printf(output, "<text x=\"%d\" y=\"%d\" class=\"h\">", MARGIN, MARGIN + 11);
    output_quoted(output, title, SIZE_MAX, QUOTE_XML);
    output_printf(output, ": RSS %s, of which %s is anonymous</text>\n",
                  size_text(snapshot->stats->rss_bytes).text,
                  size_text(snapshot->stats->anonymous_rss_bytes).text);
    size_t y = MARGIN + LINE + 10;
    for (size_t i = 0; i < snapshot->count; i++)
        y = draw_heap(output, y, &snapshot->stats[i], &snapshot->censuses[i]);
    return y;
}

void map_draw(struct output *output, const struct snapshot *snapshot, const char *title) {
    /* The height comes first in the file, and is known only once all has been laid out. */
    struct output nowhere = output_to_memory(NULL, 0);
    size_t height = draw_all(&nowhere, snapshot, title);
    output_printf(output,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" viewBox=\"0 0 %d "
                  "%zu\" shape-rendering=\"crispEdges\">\n",
                  WIDTH, height, WIDTH, height);
    output_text(
        output,
        "<style>text { font: 12px sans-serif; fill: #222 } .h { font: bold 14px sans-serif }</style>\n");
    draw_box(output, 0, 0, WIDTH, height, "#ffffff");
    draw_all(output, snapshot, title);
    output_text(output, "</svg>\n");
}
