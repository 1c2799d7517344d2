#include "allocator/observe/interface/heaps.h"

_Static_assert(BH_NAME_MAX_BYTES == BH_STATS_NAME_BYTES - 1, "the statistics hold a whole name");

static bool visit_list(struct reader *reader, const struct bh_heap *address, heap_visitor *visit,
                       void *context) {
    for (const struct bh_heap *previous = NULL; address;) {
        VIEW(reader, heap, address);
        if (!heap || heap->previous != previous)
            return false;
        _Static_assert(offsetof(struct bh_heap, instance) == 0, "a heap's address is its instance's");
        struct listed_heap listed = {(const void *)address, heap->number, heap->name};
        if (!visit(reader, &listed, context))
            return false;
        previous = address;
        address = heap->next;
    }
    return true;
}

bool heaps_visit(struct reader *reader, const struct registry *address, heap_visitor *visit, void *context) {
    VIEW(reader, list, address);
    if (!list)
        return false;
    reader_lock(reader, &list->lock);
    bool is_whole = visit_list(reader, list->first, visit, context);
    reader_unlock(reader, &list->lock);
    return is_whole;
}

bool heaps_read_stats(struct reader *reader, const struct listed_heap *heap, struct bh_stats *stats) {
    struct usage usage;
    if (!usage_read_through(reader, heap->address, &usage))
        return false;
    stats_from_usage(stats, &usage, heap->number, heap->name);
    return true;
}
