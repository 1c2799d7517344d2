/* The calls that glibc adds to the standard ones. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/contract/harness/blocks.h"
#include "tests/contract/harness/process.h"

/* Old programs call mallinfo(). */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

__attribute__((weak)) void cfree(void *block);
void *libc_malloc(size_t size_bytes) __asm__("__libc_malloc");
void *libc_calloc(size_t count, size_t size_bytes) __asm__("__libc_calloc");
void *libc_realloc(void *block, size_t size_bytes) __asm__("__libc_realloc");
void *libc_memalign(size_t alignment_bytes, size_t size_bytes) __asm__("__libc_memalign");
void *libc_valloc(size_t size_bytes) __asm__("__libc_valloc");
void *libc_pvalloc(size_t size_bytes) __asm__("__libc_pvalloc");
void libc_free(void *block) __asm__("__libc_free");

/* A block from another allocator would be stopped as a foreign pointer. */
SCENARIO(aliases_and_libc_itself_share_the_heap) {
    free(libc_malloc(100));
    free(libc_calloc(10, 10));
    free(libc_realloc(allocate_bytes(10), 5000));
    free(libc_memalign(256, 100));
    free(libc_valloc(100));
    free(libc_pvalloc(100));
    libc_free(allocate_bytes(100));
    cfree(allocate_bytes(100));
    free(strdup("text"));
    free(realpath(".", NULL));
}

SCENARIO(pvalloc_rounds_to_whole_pages) {
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t size_bytes = 1; size_bytes < 20 * MIB; size_bytes = size_bytes * 3 + 1) {
        void *block = pvalloc(size_bytes);
        REQUIRE(is_aligned(block, page_bytes));
        REQUIRE(malloc_usable_size(block) >= (size_bytes + page_bytes - 1) / page_bytes * page_bytes);
        free(block);
    }
    REQUIRE(is_aligned(pvalloc(0), page_bytes));
    REQUIRE_REFUSED(pvalloc(opaque_size(SIZE_MAX)), ENOMEM);
    REQUIRE_REFUSED(pvalloc(opaque_size(SIZE_MAX - page_bytes + 2)), ENOMEM);
}

static size_t live_bytes(void) {
    struct mallinfo2 info = mallinfo2();
    return info.uordblks + info.hblkhd;
}

static void require_live_bytes_near(size_t expected_bytes) {
    size_t slack_bytes = expected_bytes / 8 + 256 * KIB;
    REQUIRE_BELOW(live_bytes(), expected_bytes + slack_bytes);
    REQUIRE_BELOW(expected_bytes, live_bytes() + slack_bytes);
}

static void *free_chain_here(void *chain) {
    free_chain(chain);
    return NULL;
}

SCENARIO(mallinfo2_follows_live_bytes, .shapes = TIER_SHAPES) {
    size_t baseline_bytes = live_bytes();
    struct chain *chain = allocate_chain(shape.size_bytes, 32 * MIB);
    require_live_bytes_near(baseline_bytes + 32 * MIB);
    struct mallinfo old = mallinfo();
    REQUIRE((size_t)old.uordblks + (size_t)old.hblkhd == live_bytes());
    thin_chain(chain, 2);
    require_live_bytes_near(baseline_bytes + 16 * MIB);
    run_in_thread_that_stays(free_chain_here, chain);
    require_live_bytes_near(baseline_bytes);
}

SCENARIO(mallopt_is_harmless) {
    static const int parameters[] = {M_MXFAST,   M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD,
                                     M_MMAP_MAX, M_ARENA_MAX,      12345};
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        int result = mallopt(parameters[i], 1);
        REQUIRE(result == 0 || result == 1);
    }
    exercise_heap();
}

SCENARIO(malloc_info_writes_xml) {
    char *text = NULL;
    size_t length = 0;
    /* This stream allocates as it is written to. */
    FILE *stream = open_memstream(&text, &length);
    REQUIRE(stream);
    REQUIRE(malloc_info(1, stream) != 0);
    REQUIRE(malloc_info(0, stream) == 0);
    REQUIRE(fclose(stream) == 0);
    REQUIRE(strstr(text, "<malloc ") && strstr(text, "</malloc>"));
    free(text);
}

SCENARIO(malloc_stats_writes_to_stderr) {
    int original = dup(STDERR_FILENO);
    int capture = memfd_create("stderr", 0);
    dup2(capture, STDERR_FILENO);
    malloc_stats();
    dup2(original, STDERR_FILENO);
    REQUIRE(lseek(capture, 0, SEEK_END) > 0);
}
