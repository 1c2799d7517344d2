/* Drives all that the command does with another process's memory, while that memory lies.
 *
 * A record spoils one copy: `code` says which, counting from the first; `slot` and `count` where in it; and
 * `variant` how. So the same address can also read differently twice, as it does in a running process.
 */
#include "allocator/cli/map.h"
#include "allocator/observe/format_profile.h"
#include "allocator/observe/formats.h"
#include "fuzz/api/observe/scene.h"
#include "fuzz/harness/input.h"
#include "fuzz/harness/report.h"
#include "fuzz/harness/target.h"

#include <string.h>

/* Far more than the scene takes, even with every arena read as large as its mapping allows. */
enum { COPY_MAX_COUNT = 10000 };

static struct fuzz_input input;
static size_t copy_count;

static bool spoil(const struct fuzz_op *op, char *copy, size_t size_bytes) {
    const struct scene *scene = scene_get();
    const void *const places[] = {NULL,
                                  &scene->instance,
                                  scene->listed[0],
                                  scene->listed[1],
                                  scene->instance.heap.zones[0],
                                  scene->instance.caches.first,
                                  scene->instance.caches.first_parked,
                                  scene->instance.heap.zones[0]->buddy.group.arenas[0]};
    size_t position = (size_t)op->count << 8 | op->slot;
    uint64_t word, number = fuzz_size(op, SIZE_MAX);
    if (op->variant % 8 == 7)
        return false;
    if (op->variant % 8 == 6 || size_bytes < sizeof word) {
        copy[position % size_bytes] = (char)op->multiple;
        return true;
    }
    char *at = copy + position % (size_bytes / sizeof word) * sizeof word;
    memcpy(&word, at, sizeof word);
    const uint64_t choices[] = {number,
                                ~number,
                                word + number,
                                word - number,
                                word ^ bit_of(op->scale),
                                (uintptr_t)places[op->multiple % ARRAY_COUNT(places)]};
    memcpy(at, &choices[op->variant % 8], sizeof word);
    return true;
}

static bool tamper(void *copy, size_t size_bytes) {
    FUZZ_CHECK(copy_count < COPY_MAX_COUNT, "endless", "the reader has made %zu copies", copy_count);
    bool is_readable = true;
    struct fuzz_input rest = input;
    for (struct fuzz_op op; fuzz_next(&rest, &op);)
        if (op.code % 128 == copy_count) {
            FUZZ_TRACE("spoil copy %zu, of %zu bytes", copy_count, size_bytes);
            is_readable &= spoil(&op, copy, size_bytes);
        }
    copy_count++;
    return is_readable;
}

static void check_sums(const struct snapshot *snapshot) {
    for (const struct bh_stats *stats = snapshot->stats; stats < snapshot->stats + snapshot->count; stats++)
        FUZZ_CHECK(stats->footprint_bytes == stats->live_bytes + stats->cached_bytes + stats->hole_bytes +
                                                 stats->dirty_bytes + stats->metadata_bytes,
                   "sum", "the parts of heap %zu do not add up", (size_t)stats->number);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    static char text[MIB];
    struct scene *scene = scene_get();
    struct output output = output_to_memory(text, sizeof text);
    struct beacon beacon;
    struct snapshot snapshot;
    input = fuzz_open(data, size_bytes);
    copy_count = 0;
    scene->tamper = tamper;
    unsigned command = input.setup[0] % 6;
    if (remote_find_beacon(&scene->remote, (uintptr_t)&scene->image, &beacon) != BEACON_FOUND)
        return 0;
    if (command >= 4) {
        format_profile(&output, &scene->remote.reader, beacon.profiler,
                       command == 4 ? BH_PROFILE_NOW : BH_PROFILE_PEAK, "");
    } else if (snapshot_take(&snapshot, &scene->remote.reader, &beacon, command == 3)) {
        check_sums(&snapshot);
        if (!format_stats(&output, snapshot.stats, snapshot.count, (enum bh_stats_format)command))
            map_draw(&output, &snapshot, "title");
        snapshot_free(&snapshot);
    }
    for (size_t i = 0; i < output.used_bytes; i++)
        FUZZ_CHECK((unsigned char)text[i] >= ' ' || text[i] == '\n', "control-character", "at offset %zu", i);
    return 0;
}
