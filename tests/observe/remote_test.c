/* The statistics and the census, through the reader of another process's memory. */
#include "allocator/cli/map.h"
#include "allocator/observe/format_profile.h"
#include "allocator/observe/usage.h"
#include "fuzz/api/observe/scene.h"
#include "tests/support/test.h"

#include <string.h>

static bool take(struct snapshot *snapshot) {
    return snapshot_take(snapshot, &scene_get()->remote.reader, &scene_get()->image.beacon, true);
}

static enum beacon_state find_beacon(void) {
    return remote_find_beacon(&scene_get()->remote, (uintptr_t)&scene_get()->image,
                              &(struct beacon){{0}, 0, 0, 0, 0, 0});
}

static bool add_size(void *block, size_t size_bytes, void *sum) {
    (void)block;
    *(size_t *)sum += size_bytes;
    return true;
}

TEST(the_parts_add_up_to_what_the_heap_was_charged_and_what_a_walk_finds) {
    struct instance *instances[] = {&scene_get()->instance, &scene_get()->listed[0]->instance,
                                    &scene_get()->listed[1]->instance};
    for (size_t i = 0; i < ARRAY_COUNT(instances); i++) {
        struct usage usage, copied;
        size_t out_bytes = 0;
        usage_read(instances[i], &usage);
        heap_walk(&instances[i]->heap, add_size, &out_bytes);
        CU_ASSERT_EQUAL(usage.footprint_bytes, PEEK(instances[i]->heap.space.footprint_bytes));
        CU_ASSERT_EQUAL(usage.live_bytes + usage.cached_bytes, out_bytes);
        CU_ASSERT(usage.live_bytes && usage.cached_bytes && usage.hole_bytes && usage.metadata_bytes);
        CU_ASSERT(usage_read_through(&scene_get()->remote.reader, instances[i], &copied));
        CU_ASSERT_EQUAL(memcmp(&usage, &copied, sizeof usage), 0);
    }
}

TEST(the_pages_of_the_census_add_up_to_the_statistics) {
    struct snapshot snapshot;
    CU_ASSERT_FATAL(take(&snapshot));
    CU_ASSERT_EQUAL(snapshot.count, 1 + SCENE_LISTED_COUNT);
    for (size_t i = 0; i < snapshot.count; i++) {
        const struct bh_stats *stats = &snapshot.stats[i];
        size_t sizes[PAGE_KIND_COUNT] = {0}, out_bytes = 0, free_bytes = 0;
        for (size_t arena = 0; arena < snapshot.censuses[i].arena_count; arena++)
            for (size_t page = 0; page < snapshot.censuses[i].arenas[arena].page_count; page++) {
                struct page_use use = snapshot.censuses[i].arenas[arena].pages[page];
                sizes[use.kind] += PAGE_BYTES;
                out_bytes += use.out_bytes;
            }
        for (size_t order = 0; order < stats->order_count; order++)
            free_bytes += stats->free_block_counts[order] * PAGE_BYTES << order;
        CU_ASSERT_EQUAL(out_bytes + stats->huge_bytes, stats->live_bytes + stats->cached_bytes);
        CU_ASSERT_EQUAL(sizes[PAGE_VACANT] + sizes[PAGE_SLAB] + sizes[PAGE_FIT] + sizes[PAGE_RUN],
                        out_bytes + stats->hole_bytes);
        CU_ASSERT_EQUAL(sizes[PAGE_DIRTY], stats->dirty_bytes);
        CU_ASSERT_EQUAL(sizes[PAGE_DIRTY] + sizes[PAGE_CLEAN], free_bytes);
        CU_ASSERT(sizes[PAGE_SLAB] && sizes[PAGE_FIT] && sizes[PAGE_RUN]);
    }
    snapshot_free(&snapshot);
}

TEST(the_beacon_tells_versions_and_builds_apart) {
    __typeof__(scene_get()->image) *image = &scene_get()->image, saved = *image;
    CU_ASSERT_EQUAL(find_beacon(), BEACON_FOUND);
    image->bin_sizes[7]++;
    CU_ASSERT_EQUAL(find_beacon(), BEACON_OTHER_BUILD);
    *image = saved;
    image->beacon.layout++;
    CU_ASSERT_EQUAL(find_beacon(), BEACON_OTHER_BUILD);
    image->beacon.version[0]++;
    CU_ASSERT_EQUAL(find_beacon(), BEACON_OTHER_VERSION);
    image->note_name[0]++;
    CU_ASSERT_EQUAL(find_beacon(), BEACON_ABSENT);
    *image = saved;
}

TEST(a_list_that_loops_is_refused) {
    struct scene *scene = scene_get();
    struct snapshot snapshot;
    scene->listed[1]->next = scene->listed[0];
    CU_ASSERT_FALSE(take(&snapshot));
    scene->listed[1]->next = NULL;
    scene->instance.caches.first->next = scene->instance.caches.first;
    CU_ASSERT_FALSE(take(&snapshot));
    scene->instance.caches.first->next = NULL;
}

static size_t passes_left;

static bool fail_one_copy(void *copy, size_t size_bytes) {
    (void)copy, (void)size_bytes;
    return passes_left-- != 0;
}

TEST(a_copy_that_fails_gives_no_wrong_figure) {
    struct snapshot whole, snapshot;
    CU_ASSERT_FATAL(take(&whole));
    scene_get()->tamper = fail_one_copy;
    for (size_t pass_count = 0; !pass_count || passes_left > pass_count; pass_count++) {
        passes_left = pass_count;
        if (!take(&snapshot))
            continue;
        CU_ASSERT_EQUAL_FATAL(snapshot.count, whole.count);
        for (size_t i = 0; i < whole.count; i++)
            CU_ASSERT(snapshot.stats[i].live_bytes == whole.stats[i].live_bytes &&
                      snapshot.stats[i].footprint_bytes == whole.stats[i].footprint_bytes);
        snapshot_free(&snapshot);
    }
    scene_get()->tamper = NULL;
    snapshot_free(&whole);
}

TEST(a_large_heap_is_drawn_with_several_pages_to_a_cell) {
    enum { ARENA_COUNT = 160, PAGE_COUNT = ARENA_ALIGNMENT / PAGE_BYTES };
    static struct page_use pages[PAGE_COUNT];
    static struct arena_census arenas[ARENA_COUNT];
    static char start[8 * KIB];
    for (size_t page = 0; page < PAGE_COUNT; page++)
        pages[page] = (struct page_use){page / 16 % 2 ? PAGE_SLAB : PAGE_DIRTY, page / 16 % 2 * 100};
    for (size_t i = 0; i < ARENA_COUNT; i++)
        arenas[i] = (struct arena_census){i * ARENA_ALIGNMENT, PAGE_COUNT, pages};
    struct output output = output_to_memory(start, sizeof start);
    map_draw(&output,
             &(struct snapshot){1, &(struct bh_stats){.name = "big"}, &(struct census){arenas, ARENA_COUNT}},
             "");
    output_finish(&output);
    CU_ASSERT(strstr(start, "64.0 KiB") && strstr(start, "(dirty) 2.5 GiB") && output.total_bytes < MIB);
}

TEST(a_profile_has_a_line_for_each_stack) {
    static char text[64 * KIB];
    struct output output = output_to_memory(text, sizeof text);
    CU_ASSERT_EQUAL(
        format_profile(&output, &scene_get()->remote.reader, &scene_get()->profiler, BH_PROFILE_NOW, ""), 0);
    output_finish(&output);
    CU_ASSERT_PTR_NOT_NULL(
        strstr(text, ": 314572800] @ heapprofile\n1048576: 1048576 [1048576: 1048576] @ 0x1 0xabcdef\n"));
    CU_ASSERT_PTR_NOT_NULL(
        strstr(text, "\n3495: 1048576 [3495: 1048576] @ 0x12c 0xabcdef\n\nMAPPED_LIBRARIES:\n"));
}
