/* The `evict` episode of tests/bench/memory.c, followed by passes of bh_heap_move().
 * Usage: evict [MIB [SEED]]. Prints what is resident after each step, and fails if it ends above 1.3x live.
 */
#include "tests/bench/common.h"

#include <buddyheap.h>

#define GOAL_RATIO 1.3

static struct value {
    char *data;
    size_t size_bytes;
} * values;
static size_t value_count, table_bytes, live_bytes;

static double report(const char *step, size_t moved_count, double seconds) {
    double used_bytes = (double)resident_without(table_bytes), ratio = used_bytes / (double)live_bytes;
    printf("%-8s %7.1f MiB resident %7.1f MiB live %5.2fx %7zu moved %6.1f ms\n", step, used_bytes / MiB,
           (double)live_bytes / MiB, ratio, moved_count, seconds * 1e3);
    return ratio;
}

static size_t move_all(void) {
    size_t moved_count = 0;
    for (struct value *value = values; value < values + value_count; value++) {
        char *old = value->data;
        if (old && bh_heap_should_move(NULL, old))
            value->data = bh_heap_move(NULL, old);
        moved_count += value->data != old;
    }
    return moved_count;
}

int main(int argc, char **argv) {
    size_t full_bytes = (argc > 1 ? strtoul(argv[1], NULL, 10) : 400) * MiB;
    uint64_t rng = (argc > 2 ? strtoul(argv[2], NULL, 10) : 1) * 7919 + 1;
    table_bytes = (full_bytes / KiB + 1024) * sizeof *values;
    values = scratch(table_bytes);
    for (; live_bytes < full_bytes; live_bytes += values[value_count++].size_bytes) {
        size_t size_bytes = octaves(&rng, 8, 14);
        values[value_count] =
            (struct value){memset(checked(malloc(size_bytes)), (char)value_count, size_bytes), size_bytes};
    }
    for (struct value *value = values; value < values + value_count; value++)
        if (below(&rng, 10)) {
            free(value->data);
            live_bytes -= value->size_bytes;
            value->data = NULL;
        }
    bh_heap_trim(NULL);
    double ratio = report("evicted", 0, 0);
    for (size_t pass = 0, moved_count = 1; pass < 5 && moved_count; pass++) {
        double start = now();
        moved_count = move_all();
        bh_heap_trim(NULL);
        ratio = report("pass", moved_count, now() - start);
    }
    for (size_t i = 0; i < value_count; i++)
        for (size_t at = 0; values[i].data && at < values[i].size_bytes; at++)
            if (values[i].data[at] != (char)i)
                fail("a moved value has changed");
    return ratio > GOAL_RATIO;
}
