/* The calls of buddyheap/stats.h. */
#include "allocator/observe/format_profile.h"
#include "allocator/observe/formats.h"
#include "allocator/observe/interface/heaps.h"
#include "allocator/process/report.h"
#include "allocator/process/sampling.h"

enum { BUFFER_BYTES = 2 * KIB };

void bh_stats_read(struct bh_heap *heap, struct bh_stats *stats) {
    if (heap)
        heaps_read_stats(&local_reader, &(struct listed_heap){&heap->instance, heap->number, heap->name},
                         stats);
    else
        report_stats(stats);
}

struct gathering {
    struct bh_stats *stats;
    size_t capacity, count;
};

static bool gather(struct reader *reader, const struct listed_heap *heap, void *context) {
    struct gathering *gathering = context;
    size_t position = gathering->count++;
    return position >= gathering->capacity || heaps_read_stats(reader, heap, &gathering->stats[position]);
}

size_t bh_stats_read_all(struct bh_stats *stats, size_t capacity) {
    struct gathering gathering = {stats, capacity, 1};
    if (capacity)
        report_stats(stats);
    if (registry_start())
        heaps_visit(&local_reader, &registry, gather, &gathering);
    return gathering.count;
}

static int finish(struct output *output, int error) {
    if (error)
        output->error = error;
    return output_finish(output);
}

size_t bh_stats_format(char *buffer, size_t size_bytes, const struct bh_stats *stats, size_t count,
                       enum bh_stats_format format) {
    struct output output = output_to_memory(buffer, size_bytes);
    finish(&output, format_stats(&output, stats, count, format) ? 0 : EINVAL);
    return output.total_bytes;
}

int bh_stats_write(int fd, const struct bh_stats *stats, size_t count, enum bh_stats_format format) {
    char buffer[BUFFER_BYTES];
    struct output output = output_to_fd(fd, buffer, sizeof buffer);
    return finish(&output, format_stats(&output, stats, count, format) ? 0 : EINVAL);
}

int bh_profile_write(int fd, enum bh_profile_time time) {
    char buffer[BUFFER_BYTES];
    struct output output = output_to_fd(fd, buffer, sizeof buffer);
    if (time != BH_PROFILE_NOW && time != BH_PROFILE_PEAK)
        return finish(&output, EINVAL);
    if (!sampling_is_needed())
        return finish(&output, ENODATA);
    return finish(&output, format_profile(&output, &local_reader, &process_profiler, time, OWN_MAPS_PATH));
}
