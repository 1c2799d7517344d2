/* The calls of buddyheap/stats.h, in a process whose malloc is ours. */
#include "tests/support/test.h"

#include <buddyheap.h>
#include <buddyheap/stats.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static struct bh_stats stats[4];

static size_t sum_of_parts(const struct bh_stats *heap) {
    return heap->live_bytes + heap->cached_bytes + heap->hole_bytes + heap->dirty_bytes +
           heap->metadata_bytes;
}

static size_t sum_of_rows(const struct bh_stats *heap) {
    size_t size_bytes = heap->run_bytes + heap->huge_bytes;
    for (size_t i = 0; i < heap->class_count; i++)
        size_bytes += heap->classes[i].live_count * heap->classes[i].size_bytes;
    return size_bytes;
}

TEST(live_bytes_follow_each_block_exactly) {
    for (size_t size_bytes = 1; size_bytes < 100000000; size_bytes *= 7) {
        bh_stats_read(NULL, &stats[0]);
        void *block = malloc(size_bytes);
        bh_stats_read(NULL, &stats[1]);
        size_t usable_bytes = malloc_usable_size(block);
        struct mallinfo2 info = mallinfo2();
        free(block);
        bh_stats_read(NULL, &stats[2]);
        CU_ASSERT_EQUAL(stats[1].live_bytes, stats[0].live_bytes + usable_bytes);
        CU_ASSERT_EQUAL(stats[2].live_bytes, stats[0].live_bytes);
        CU_ASSERT_EQUAL(sum_of_rows(&stats[1]), stats[1].live_bytes);
        CU_ASSERT_EQUAL(info.uordblks + info.hblkhd, stats[1].live_bytes);
        CU_ASSERT_EQUAL(info.arena + info.hblkhd, stats[1].footprint_bytes);
        CU_ASSERT(stats[2].peak_bytes >= stats[1].footprint_bytes && stats[1].rss_bytes > 0);
    }
}

TEST(each_heap_has_its_own_figures) {
    bh_heap *first = bh_heap_create(&(struct bh_heap_options){.name = "twin", .limit_bytes = 1 << 20});
    bh_heap *second = bh_heap_create(&(struct bh_heap_options){.name = "twin"});
    CU_ASSERT(bh_heap_malloc(first, 512) && !bh_heap_malloc(first, 2 << 20));
    CU_ASSERT_EQUAL(bh_stats_read_all(NULL, 0), 3);
    stats[2].number = 77;
    CU_ASSERT(bh_stats_read_all(stats, 2) == 3 && stats[2].number == 77);
    CU_ASSERT_EQUAL(bh_stats_read_all(stats, 4), 3);
    CU_ASSERT(strcmp(stats[0].name, bh_heap_name(NULL)) == 0 && strcmp(stats[1].name, "twin") == 0);
    CU_ASSERT(stats[0].number == 0 && stats[1].number == stats[2].number + 1);
    CU_ASSERT(stats[1].live_bytes == 0 && stats[1].limit_bytes == SIZE_MAX);
    bh_stats_read(first, &stats[3]);
    CU_ASSERT(stats[3].live_bytes == 512 && stats[3].failure_count == 1 && stats[3].limit_bytes == 1 << 20);
    CU_ASSERT_EQUAL(stats[3].number, stats[2].number);
    bh_heap_destroy(first);
    bh_heap_destroy(second);
    CU_ASSERT_EQUAL(bh_stats_read_all(stats, 4), 1);
}

/* With every cache emptied, any request would leave a trace in the figures. */
TEST(reading_and_formatting_allocate_nothing) {
    static char text[1 << 16];
    malloc_trim(0);
    bh_stats_read_all(&stats[0], 1);
    for (enum bh_stats_format format = BH_STATS_TEXT; format <= BH_STATS_PROMETHEUS; format++) {
        size_t length = bh_stats_format(text, sizeof text, stats, 1, format);
        CU_ASSERT(length == strlen(text) && length == bh_stats_format(NULL, 0, stats, 1, format));
    }
    bh_stats_read(NULL, &stats[1]);
    CU_ASSERT(stats[1].cached_bytes == 0 && stats[1].live_bytes == stats[0].live_bytes);
    CU_ASSERT_EQUAL(stats[1].footprint_bytes, stats[0].footprint_bytes);
}

TEST(wrong_arguments_set_errno) {
    char text[8] = "stale";
    bh_stats_read(NULL, stats);
    CU_ASSERT(bh_stats_format(text, sizeof text, stats, 1, 9) == 0 && errno == EINVAL && !*text);
    CU_ASSERT(bh_stats_write(-1, stats, 1, BH_STATS_JSON) == -1 && errno == EBADF);
    CU_ASSERT(bh_stats_write(1, stats, 1, 9) == -1 && errno == EINVAL);
    CU_ASSERT(bh_profile_write(1, BH_PROFILE_NOW) == -1 && errno == ENODATA);
    CU_ASSERT(bh_profile_write(1, 9) == -1 && errno == EINVAL);
}

static const char *advice_for(size_t live_mib, size_t hole_mib, size_t dirty_mib) {
    static char text[4096];
    stats[0] = (struct bh_stats){
        .live_bytes = live_mib << 20, .hole_bytes = hole_mib << 20, .dirty_bytes = dirty_mib << 20};
    stats[0].footprint_bytes = sum_of_parts(stats);
    bh_stats_format(text, sizeof text, stats, 1, BH_STATS_TEXT);
    return text;
}

TEST(the_text_names_the_remedy_for_the_largest_waste) {
    CU_ASSERT_PTR_NOT_NULL(strstr(advice_for(100, 10, 10), "profile=on"));
    CU_ASSERT_PTR_NOT_NULL(strstr(advice_for(100, 90, 60), "Fragmented"));
    CU_ASSERT_PTR_NOT_NULL(strstr(advice_for(100, 60, 90), "malloc_trim"));
}

static atomic_int churner_count;

static void *use_a_heap(void *unused) {
    bh_heap *heap = bh_heap_create(NULL);
    free(bh_heap_malloc(heap, 100) ? malloc(5000) : NULL);
    bh_heap_destroy(heap);
    return unused;
}

static void *churn(void *unused) {
    pthread_t thread;
    for (int i = 0; i < 100 && pthread_create(&thread, NULL, use_a_heap, NULL) == 0; i++)
        pthread_join(thread, NULL);
    churner_count--;
    return unused;
}

TEST(figures_add_up_while_threads_and_heaps_come_and_go) {
    pthread_t threads[2];
    churner_count = 2;
    for (int i = 0; i < 2; i++)
        CU_ASSERT_EQUAL_FATAL(pthread_create(&threads[i], NULL, churn, NULL), 0);
    while (churner_count)
        for (size_t i = bh_stats_read_all(stats, 4); i--;)
            CU_ASSERT(stats[i].footprint_bytes == sum_of_parts(&stats[i]) &&
                      stats[i].footprint_bytes <= stats[i].mapped_bytes);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}
