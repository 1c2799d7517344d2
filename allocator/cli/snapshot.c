#include "allocator/cli/snapshot.h"

#include "allocator/observe/interface/heaps.h"

#include <stdlib.h>

/* As many as one heap can have. */
#define MAX_PAGES (ARENA_SLOT_COUNT * (ARENA_ALIGNMENT / PAGE_BYTES))

struct taking {
    struct snapshot *snapshot;
    size_t capacity, page_budget;
    bool with_pages;
};

static bool make_room(struct taking *taking) {
    struct snapshot *snapshot = taking->snapshot;
    taking->capacity = max_size(1, 2 * taking->capacity);
    struct bh_stats *stats = reallocarray(snapshot->stats, taking->capacity, sizeof *stats);
    if (stats)
        snapshot->stats = stats;
    struct census *censuses = reallocarray(snapshot->censuses, taking->capacity, sizeof *censuses);
    if (censuses)
        snapshot->censuses = censuses;
    return stats && censuses;
}

static bool add_heap(struct reader *reader, const struct listed_heap *heap, void *context) {
    struct taking *taking = context;
    struct snapshot *snapshot = taking->snapshot;
    if (snapshot->count == SNAPSHOT_MAX_HEAPS ||
        (snapshot->count == taking->capacity && !make_room(taking)) ||
        !heaps_read_stats(reader, heap, &snapshot->stats[snapshot->count]))
        return false;
    struct census *census = &snapshot->censuses[snapshot->count++];
    *census = (struct census){0};
    return !taking->with_pages || census_take(census, reader, heap->address, &taking->page_budget);
}

bool snapshot_take(struct snapshot *snapshot, struct reader *reader, const struct beacon *beacon,
                   bool with_pages) {
    *snapshot = (struct snapshot){0};
    struct taking taking = {snapshot, .page_budget = MAX_PAGES, .with_pages = with_pages};
    if (add_heap(reader, &(struct listed_heap){beacon->process_instance, 0, PROCESS_HEAP_NAME}, &taking) &&
        heaps_visit(reader, beacon->registry, add_heap, &taking))
        return true;
    snapshot_free(snapshot);
    return false;
}

void snapshot_free(struct snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->count; i++)
        census_free(&snapshot->censuses[i]);
    free(snapshot->censuses);
    free(snapshot->stats);
    *snapshot = (struct snapshot){0};
}
