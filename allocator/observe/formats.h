/* Statistics as text, JSON and Prometheus text. Each call writes one whole document. */
#pragma once

#include "allocator/observe/output.h"

#include <buddyheap/stats.h>

/* False, with nothing written, for an unknown format. */
bool format_stats(struct output *output, const struct bh_stats *heaps, size_t count,
                  enum bh_stats_format format);

void format_text(struct output *output, const struct bh_stats *heaps, size_t count);
void format_json(struct output *output, const struct bh_stats *heaps, size_t count);
void format_prometheus(struct output *output, const struct bh_stats *heaps, size_t count);

/* The figures that every format has. The first PART_COUNT add up to the footprint. */
struct figure {
    const char *key; /* The member's name. */
    size_t offset;
    const char *label, *meaning;
    bool only_grows;
};

enum { PART_COUNT = 5, FIGURE_COUNT = 16 };

extern const struct figure figures[FIGURE_COUNT];
extern const char *const tier_names[3];

/* SIZE_MAX means none. */
INLINE size_t figure_value(const struct figure *figure, const struct bh_stats *stats) {
    return *(const size_t *)((const char *)stats + figure->offset);
}

#define FOR_EACH_CLASS_IN_USE(stats, class_)                                                                 \
    for (const struct bh_class_stats *(class_) = (stats)->classes;                                           \
         (class_) < (stats)->classes + (stats)->class_count; (class_)++)                                     \
        if ((class_)->live_count || (class_)->cached_count || (class_)->slab_bytes)
