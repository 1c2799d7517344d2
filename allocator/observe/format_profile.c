#include "allocator/observe/format_profile.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* The first pair is what pprof calls in use, and the second what it calls allocated. */
struct row {
    struct tally shown, ever;
};

static struct row row_of(const struct tallies *tallies, enum bh_profile_time time, uint64_t peak_number) {
    struct tally at_peak = tally_at_peak(tallies, peak_number);
    return time == BH_PROFILE_PEAK ? (struct row){at_peak, at_peak}
                                   : (struct row){tallies->live, tallies->ever};
}

static unsigned long long whole_blocks(struct tally tally) {
    return max_size((tally.block_fractions + BLOCK_FRACTIONS / 2) / BLOCK_FRACTIONS, tally.bytes != 0);
}

static void write_row(struct output *output, struct row row) {
    output_printf(output, "%llu: %llu [%llu: %llu] @", whole_blocks(row.shown),
                  (unsigned long long)row.shown.bytes, whole_blocks(row.ever),
                  (unsigned long long)row.ever.bytes);
}

/* Most of a profile is addresses, and this is ten times as fast as printf. */
static void write_address(struct output *output, uintptr_t address) {
    char text[3 + 2 * sizeof address] = " 0x";
    size_t length = 3;
    for (unsigned digit = floor_log2(address | 1) / 4 + 1; digit--;)
        text[length++] = "0123456789abcdef"[address >> 4 * digit & 15];
    output_bytes(output, text, length);
}

static bool write_chunk(struct output *output, struct reader *reader, const struct profiler *profiler,
                        size_t chunk, size_t count, enum bh_profile_time time) {
    VIEW_ARRAY(reader, records, profiler->chunks[chunk], count);
    for (size_t i = 0; records && i < count; i++) {
        reader_lock(reader, &profiler->lock);
        struct row row = row_of(&records[i].tallies, time, profiler->peak_number);
        reader_unlock(reader, &profiler->lock);
        const struct call_stack *stack = &records[i].stack;
        if (!row.ever.bytes || !stack->depth || stack->depth > STACK_MAX_DEPTH)
            continue;
        write_row(output, row);
        for (size_t frame = 0; frame < stack->depth; frame++)
            write_address(output, (uintptr_t)stack->frames[frame]);
        output_text(output, "\n");
    }
    return records;
}

static void write_maps(struct output *output, const char *path) {
    char text[1024];
    output_text(output, "\nMAPPED_LIBRARIES:\n");
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    for (ssize_t size_bytes; (size_bytes = read(fd, text, sizeof text)) > 0;)
        output_bytes(output, text, (size_t)size_bytes);
    close(fd);
}

int format_profile(struct output *output, struct reader *reader, const struct profiler *address,
                   enum bh_profile_time time, const char *maps_path) {
    VIEW(reader, profiler, address);
    if (!profiler)
        return EFAULT;
    reader_lock(reader, &profiler->lock);
    bool has_been_on = profiler->samples;
    size_t stack_count = profiler->stack_count;
    struct row sum = row_of(&profiler->tallies, time, profiler->peak_number);
    reader_unlock(reader, &profiler->lock);
    if (!has_been_on)
        return ENODATA;
    if (stack_count > STACK_MAX_COUNT)
        return EFAULT;
    output_text(output, "heap profile: ");
    write_row(output, sum);
    /* This kind tells pprof that the figures need no scaling. */
    output_text(output, " heapprofile\n");
    for (size_t first = 0; first < stack_count; first += STACKS_PER_CHUNK)
        if (!write_chunk(output, reader, profiler, first / STACKS_PER_CHUNK,
                         min_size(stack_count - first, STACKS_PER_CHUNK), time))
            return EFAULT;
    write_maps(output, maps_path);
    return 0;
}
