/* A sample behaves as any other block does. Each case runs in a child, since profiling leaves its mark. */
#include "tests/support/test.h"

#include <buddyheap.h>
#include <buddyheap/stats.h>
#include <err.h>
#include <errno.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void free_sized(void *block, size_t size_bytes);
void free_aligned_sized(void *block, size_t alignment, size_t size_bytes);

/* These keep the compiler and the analyser from objecting to mistakes that are made on purpose. */
static void (*volatile release)(void *) = free;
static void *(*volatile resize)(void *, size_t) = realloc;

#define REQUIRE(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

static const size_t sizes[] = {24, 1000, 4096, 5000, 65536, 100000, 300000, 20000000};

static void start(void) {
    REQUIRE(bh_configure("profile=on, profile_interval=1K, profile_prefix=none") == 0);
}

/* From the first line of a profile. */
static size_t profiled_bytes(enum bh_profile_time time, bool ever) {
    char line[128] = {0};
    int fd = memfd_create("profile", 0);
    REQUIRE(bh_profile_write(fd, time) == 0 && pread(fd, line, sizeof line - 1, 0) > 0);
    close(fd);
    return strtoul(strchr(ever ? strchr(line, '[') : line + strlen("heap profile:"), ':') + 1, NULL, 10);
}

static size_t live_bytes(void) {
    return profiled_bytes(BH_PROFILE_NOW, false);
}

static char *sample_of(size_t size_bytes, size_t alignment) {
    for (size_t before_bytes = live_bytes();;) {
        char *block = alignment ? aligned_alloc(alignment, size_bytes) : malloc(size_bytes);
        if (live_bytes() > before_bytes)
            return block;
        free(block);
    }
}

static void for_each_size(void (*body)(void *), size_t max_bytes, const char *message) {
    for (const size_t *size = sizes; size < sizes + sizeof sizes / sizeof *sizes && *size <= max_bytes;
         size++) {
        if (message) {
            CU_ASSERT(aborts_with(body, (void *)*size, message));
            continue;
        }
        struct child_result result = run_in_child(body, (void *)*size);
        CU_ASSERT(result.exit_code == 0);
        (void)fputs(result.stderr_text, stderr);
    }
}

/* Declares a test whose body runs with the profiler on, for each size up to `max_bytes`. */
#define SAMPLE_TEST(name, max_bytes, abort_message)                                                          \
    static void name(size_t size_bytes);                                                                     \
    static void child_##name(void *size) {                                                                   \
        start();                                                                                             \
        name((size_t)size);                                                                                  \
    }                                                                                                        \
    TEST(name) {                                                                                             \
        for_each_size(child_##name, max_bytes, abort_message);                                               \
    }                                                                                                        \
    static void name(size_t size_bytes)

SAMPLE_TEST(a_sample_has_the_usual_size_and_every_free_ends_it, SIZE_MAX, NULL) {
    size_t before_bytes = live_bytes(), usable_bytes = bh_heap_good_size(NULL, size_bytes);
    char *block = sample_of(size_bytes, 0);
    REQUIRE(malloc_usable_size(block) == usable_bytes && bh_heap_usable_size(NULL, block) == usable_bytes);
    REQUIRE(realloc(block, usable_bytes) == block && live_bytes() > before_bytes);
    free(block);
    free_sized(sample_of(size_bytes, 0), size_bytes);
    free_sized(bh_heap_move(NULL, sample_of(size_bytes, 0)), size_bytes);
    free_sized(sample_of(size_bytes, 0), usable_bytes);
    bh_heap_free(NULL, sample_of(size_bytes, 0));
    bh_heap_free_sized(NULL, sample_of(size_bytes, 0), size_bytes);
    bh_heap_free_batch(NULL, (void *[]){sample_of(size_bytes, 0)}, 1);
    for (size_t alignment = 8; alignment <= 65536; alignment *= 8)
        free_aligned_sized(sample_of(size_bytes, alignment), alignment, size_bytes);
    REQUIRE(live_bytes() == before_bytes && !bh_heap_check(NULL));
}

SAMPLE_TEST(realloc_keeps_the_contents_and_moves_the_sample, SIZE_MAX, NULL) {
    size_t before_bytes = live_bytes();
    for (const size_t *size = sizes; size < sizes + sizeof sizes / sizeof *sizes; size++) {
        size_t last = (*size < size_bytes ? *size : size_bytes) - 1;
        char *block = sample_of(size_bytes, 0);
        block[0] = block[last] = 7;
        size_t with_block_bytes = live_bytes();
        REQUIRE(!resize(block, PTRDIFF_MAX) && errno == ENOMEM && live_bytes() == with_block_bytes);
        block = realloc(block, *size);
        REQUIRE(block[0] == 7 && block[last] == 7);
        REQUIRE(*size < 2000 || live_bytes() == before_bytes + *size);
        free_sized(block, *size);
        REQUIRE(live_bytes() == before_bytes);
    }
}

SAMPLE_TEST(the_peak_and_the_total_outlast_the_block, SIZE_MAX, NULL) {
    free(sample_of(size_bytes, 0));
    REQUIRE(profiled_bytes(BH_PROFILE_PEAK, false) >= live_bytes() + size_bytes);
    REQUIRE(profiled_bytes(BH_PROFILE_NOW, true) >= live_bytes() + size_bytes);
}

SAMPLE_TEST(samples_outlive_the_profiler, SIZE_MAX, NULL) {
    size_t before_bytes = live_bytes();
    char *block = sample_of(size_bytes, 0);
    REQUIRE(bh_configure("profile=off") == 0);
    size_t ever_bytes = profiled_bytes(BH_PROFILE_NOW, true);
    for (int i = 0; i < 1000; i++)
        release(malloc(size_bytes));
    free_sized(block, size_bytes);
    REQUIRE(live_bytes() == before_bytes && profiled_bytes(BH_PROFILE_NOW, true) == ever_bytes);
}

SAMPLE_TEST(shrinking_a_sample_works_at_the_limit, 100000, NULL) {
    char *block = sample_of(size_bytes, 0);
    REQUIRE(bh_configure("limit=4M") == 0);
    for (size_t filler_bytes = 1 << 16; filler_bytes; filler_bytes /= 2)
        while (resize(NULL, filler_bytes)) {
        }
    REQUIRE((block = resize(block, 1)));
    free_sized(block, 1);
}

SAMPLE_TEST(double_free, SIZE_MAX, "double free in free(") {
    char *block = sample_of(size_bytes, 0);
    release(block);
    release(block);
}

SAMPLE_TEST(double_free_after_another, SIZE_MAX, "double free in free(") {
    char *block = sample_of(size_bytes, 0), *other = sample_of(size_bytes, 0);
    release(block);
    release(other);
    release(block);
}

SAMPLE_TEST(realloc_after_free, SIZE_MAX, " in realloc(") {
    char *block = sample_of(size_bytes, 0);
    release(block);
    resize(block, size_bytes);
}

SAMPLE_TEST(interior_pointer, SIZE_MAX, " in free(") {
    release(sample_of(size_bytes, 0) + 16);
}

SAMPLE_TEST(size_too_small, SIZE_MAX, " in free_sized(") {
    free_sized(sample_of(size_bytes, 0), size_bytes / 2);
}

SAMPLE_TEST(size_too_large, SIZE_MAX, " in free_aligned_sized(") {
    free_aligned_sized(sample_of(size_bytes, 16), 16, 2 * size_bytes);
}

SAMPLE_TEST(write_after_free, 65536, "write after free in malloc(") {
    char *block = sample_of(size_bytes, 0);
    release(block);
    block[15] ^= 1;
    sample_of(size_bytes, 0);
}

SAMPLE_TEST(write_after_free_found_as_profiling_ends, 65536, "write after free in bh_configure(") {
    char *block = sample_of(size_bytes, 0);
    release(block);
    block[0] ^= 1;
    bh_configure("profile=off");
}
