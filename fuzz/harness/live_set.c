#include "fuzz/harness/live_set.h"

#include <inttypes.h>
#include <wchar.h>

#include "fuzz/harness/report.h"

/* ASan replaces memmove with a far slower one. */
static void move_ranges(struct live_range *to, const struct live_range *from, size_t count) {
    wmemmove((wchar_t *)to, (const wchar_t *)from, count * sizeof *to / sizeof(wchar_t));
}

static size_t first_ending_after(const struct live_set *set, uintptr_t address) {
    size_t low = 0;
    size_t high = set->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (set->ranges[middle].end <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const struct live_range *live_set_find(const struct live_set *set, uintptr_t start, size_t size_bytes) {
    size_t index = first_ending_after(set, start);
    if (size_bytes == 0 || index == set->count || set->ranges[index].start >= start + size_bytes) {
        return NULL;
    }
    return &set->ranges[index];
}

void live_set_add(struct live_set *set, uintptr_t start, size_t size_bytes) {
    FUZZ_CHECK(set->count < LIVE_SET_CAPACITY && size_bytes > 0, "harness-misuse",
               "cannot add %zu bytes to a set of %zu ranges", size_bytes, set->count);
    size_t index = first_ending_after(set, start);
    struct live_range *next = &set->ranges[index];
    FUZZ_CHECK(index == set->count || next->start >= start + size_bytes, "overlap",
               "the new %zu bytes at %#" PRIxPTR " overlap the live %zu bytes at %#" PRIxPTR, size_bytes,
               start, (size_t)(next->end - next->start), next->start);
    move_ranges(next + 1, next, set->count - index);
    *next = (struct live_range){start, start + size_bytes};
    set->count++;
    set->total_bytes += size_bytes;
}

void live_set_remove(struct live_set *set, uintptr_t start) {
    size_t index = first_ending_after(set, start);
    struct live_range *range = &set->ranges[index];
    FUZZ_CHECK(index < set->count && range->start == start, "harness-misuse",
               "no live range starts at %#" PRIxPTR, start);
    set->total_bytes -= range->end - range->start;
    set->count--;
    move_ranges(range, range + 1, set->count - index);
}

void live_set_subtract(struct live_set *set, uintptr_t start, size_t size_bytes) {
    uintptr_t end = start + size_bytes;
    for (const struct live_range *found; (found = live_set_find(set, start, size_bytes)) != NULL;) {
        struct live_range range = *found;
        live_set_remove(set, range.start);
        if (range.start < start) {
            live_set_add(set, range.start, start - range.start);
        }
        if (range.end > end) {
            live_set_add(set, end, range.end - end);
        }
    }
}
