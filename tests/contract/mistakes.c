/* Each mistake ends in abort(), after one line that names it, the call and the address. */
#include <string.h>
#include <sys/mman.h>

#include "tests/contract/harness/blocks.h"
#include "tests/contract/harness/process.h"

#define MAX_CACHED_BYTES (64 * KIB)

enum { MAX_OTHERS = 3000 };

static void *freed(void *block) {
    void *address = opaque(block);
    free(block);
    return address;
}

/* More than a thread's cache takes, where blocks are small enough to be cached. */
static size_t allocate_others(struct shape shape, void *others[MAX_OTHERS]) {
    size_t count = 4 + 16 * MIB / (shape.size_bytes + shape.alignment_bytes);
    count = count < MAX_OTHERS ? count : MAX_OTHERS;
    for (size_t i = 0; i < count; i++)
        others[i] = allocate(shape);
    return count;
}

static void free_all(void **blocks, size_t count) {
    for (size_t i = 0; i < count; i++)
        free(blocks[i]);
}

SCENARIO(double_free_at_once, .shapes = EDGE_SHAPES) {
    free(expecting("double free", "free", freed(allocate(shape))));
}

SCENARIO(double_free_after_other_frees, .shapes = EDGE_SHAPES) {
    void *others[MAX_OTHERS];
    size_t count = allocate_others(shape, others);
    void *block = freed(others[count - 1]);
    free_all(others, count - 1);
    free(expecting("double free", "free", block));
}

SCENARIO(double_free_after_a_purge_between_live_blocks, .shapes = EDGE_SHAPES) {
    void *others[MAX_OTHERS];
    size_t count = allocate_others(shape, others);
    void *block = opaque(others[count / 2]);
    for (size_t i = 0; i < count; i++) {
        if (i % 300 != 1)
            free(others[i]);
    }
    malloc_trim(0);
    free(expecting("double free", "free", block));
}

SCENARIO(double_free_after_everything_is_trimmed, .shapes = EDGE_SHAPES) {
    void *block = freed(allocate(shape));
    malloc_trim(0);
    free(expecting("double free", "free", block));
}

/* The thread is there from the start, because making one allocates and might reuse the address. */
static pthread_barrier_t turn;

static void *free_in_turn(void *slot) {
    free(allocate_bytes(700));
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    free(*(void **)slot);
    return NULL;
}

static pthread_t start_freeing_thread(void **slot) {
    pthread_barrier_init(&turn, NULL, 2);
    pthread_t thread = start_thread(free_in_turn, slot);
    pthread_barrier_wait(&turn);
    return thread;
}

static void let_thread_free(pthread_t thread) {
    pthread_barrier_wait(&turn);
    join_thread(thread);
}

SCENARIO(double_free_from_another_thread, .shapes = EDGE_SHAPES) {
    void *block;
    pthread_t thread = start_freeing_thread(&block);
    block = expecting("double free", "free", freed(allocate(shape)));
    let_thread_free(thread);
}

SCENARIO(double_free_after_the_first_thread_has_gone, .shapes = EDGE_SHAPES) {
    void *block;
    pthread_t thread = start_freeing_thread(&block);
    block = allocate(shape);
    let_thread_free(thread);
    free(expecting("double free", "free", block));
}

SCENARIO(double_free_in_a_sized_free, .shapes = TIER_SHAPES) {
    free_sized(expecting("double free", "free_sized", freed(allocate(shape))), shape.size_bytes);
}

SCENARIO(double_free_after_realloc_to_zero, .shapes = TIER_SHAPES) {
    void *block = allocate(shape);
    REQUIRE(realloc(opaque(block), opaque_size(0)) == NULL);
    free(expecting("double free", "free", block));
}

SCENARIO(double_free_after_realloc_has_moved_the_block, .shapes = TIER_SHAPES) {
    void *block = allocate(shape);
    void *before = NULL;
    size_t size_bytes = shape.size_bytes;
    do {
        before = opaque(block);
        size_bytes *= 2;
        block = realloc(block, size_bytes);
        REQUIRE(block);
    } while (block == before);
    free(expecting("double free", "free", before));
}

SCENARIO(realloc_of_a_freed_block, .shapes = EDGE_SHAPES) {
    opaque(realloc(expecting("use after free", "realloc", freed(allocate(shape))), shape.size_bytes));
}

SCENARIO(growing_a_freed_block, .shapes = TIER_SHAPES) {
    opaque(realloc(expecting("use after free", "realloc", freed(allocate(shape))), 3 * shape.size_bytes));
}

SCENARIO(usable_size_of_a_freed_block, .shapes = TIER_SHAPES) {
    malloc_usable_size(expecting("use after free", "malloc_usable_size", freed(allocate(shape))));
}

static void *inside(struct shape shape, size_t offset_bytes, const char *call) {
    return expecting("interior pointer", call, (char *)allocate(shape) + offset_bytes);
}

SCENARIO(interior_pointer_one_byte_in, .shapes = EDGE_SHAPES) {
    free(inside(shape, 1, "free"));
}

SCENARIO(interior_pointer_16_bytes_in, .shapes = EDGE_SHAPES, .min_size_bytes = 32) {
    free(inside(shape, 16, "free"));
}

SCENARIO(interior_pointer_a_page_in, .shapes = EDGE_SHAPES, .min_size_bytes = 4 * KIB + 1) {
    free(inside(shape, 4 * KIB, "free"));
}

SCENARIO(interior_pointer_half_way, .shapes = EDGE_SHAPES, .min_size_bytes = 32) {
    free(inside(shape, shape.size_bytes / 32 * 16, "free"));
}

SCENARIO(interior_pointer_at_the_last_byte, .shapes = EDGE_SHAPES, .min_size_bytes = 2) {
    free(inside(shape, shape.size_bytes - 1, "free"));
}

SCENARIO(interior_pointer_arenas_away_from_the_start) {
    free(inside((struct shape){.size_bytes = 300 * MIB}, 256 * MIB, "free"));
}

SCENARIO(interior_pointer_in_realloc, .shapes = TIER_SHAPES) {
    opaque(realloc(inside(shape, 16, "realloc"), shape.size_bytes));
}

static void free_foreign(void *pointer) {
    free(allocate_bytes(100));
    free(expecting("foreign pointer", "free", pointer));
}

SCENARIO(foreign_pointer_to_the_stack) {
    _Alignas(16) char local[64] = {0};
    free_foreign(local + 16);
}

SCENARIO(foreign_pointer_to_a_global) {
    static _Alignas(16) char global[64];
    free_foreign(global + 16);
}

/* Any read of it, or around it, would fault. */
static char *unreadable_mapping(void) {
    char *mapping = mmap(NULL, 512 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mapping != MAP_FAILED);
    return mapping + 256 * MIB;
}

SCENARIO(foreign_pointer_to_a_mapping) {
    free_foreign(unreadable_mapping());
}

SCENARIO(foreign_pointer_aligned_as_an_arena_is) {
    char *mapping = unreadable_mapping();
    free_foreign(mapping - (uintptr_t)mapping % (128 * MIB));
}

SCENARIO(foreign_pointer_just_past_a_huge_block) {
    char *block = allocate_bytes(9 * MIB);
    char *past = block + malloc_usable_size(block) + 64 * KIB;
    free_foreign(past);
}

SCENARIO(foreign_pointer_near_null) {
    free_foreign((void *)16);
}

SCENARIO(foreign_pointer_beyond_the_address_space) {
    free_foreign((void *)0xdeadbeefdeadbee0);
}

SCENARIO(foreign_pointer_that_is_a_block_but_for_its_top_bits) {
    free_foreign((char *)allocate_bytes(48) + ((size_t)1 << 54));
}

SCENARIO(foreign_pointer_as_the_first_call) {
    free(expecting("foreign pointer", "free", unreadable_mapping()));
}

SCENARIO(foreign_pointer_in_realloc) {
    opaque(realloc(expecting("foreign pointer", "realloc", unreadable_mapping()), 100));
}

static void write_after_free(struct shape shape, size_t offset_bytes, size_t length_bytes) {
    char *block = freed(allocate(shape));
    expect_abort();
    expect_message("buddyheap: write after free in ");
    expect_message("%p", (void *)block);
    for (size_t i = offset_bytes; i < offset_bytes + length_bytes; i++)
        block[i] ^= 0x40;
}

#define CACHED_SHAPES .shapes = EDGE_SHAPES, .max_size_bytes = MAX_CACHED_BYTES

SCENARIO(write_after_free_of_16_bytes, CACHED_SHAPES) {
    write_after_free(shape, 0, 16);
    allocate(shape);
}

SCENARIO(write_after_free_of_the_first_byte, CACHED_SHAPES) {
    write_after_free(shape, 0, 1);
    allocate(shape);
}

SCENARIO(write_after_free_of_the_16th_byte, CACHED_SHAPES) {
    write_after_free(shape, 15, 1);
    allocate(shape);
}

SCENARIO(write_after_free_that_zeroes, CACHED_SHAPES) {
    void *block = freed(allocate(shape));
    expect_abort();
    expect_message("buddyheap: write after free in %s(", shape.alignment_bytes ? "aligned_alloc" : "malloc");
    expect_message("%p", block);
    memset(block, 0, 16);
    allocate(shape);
}

SCENARIO(write_after_free_found_when_the_cache_overflows, CACHED_SHAPES) {
    void *others[MAX_OTHERS];
    size_t count = allocate_others(shape, others);
    write_after_free(shape, 0, 16);
    free_all(others, count);
    /* Which blocks an overflow sends away is not promised, so take back those that stayed. */
    for (int round = 0; round < 50; round++)
        allocate_others(shape, others);
}

SCENARIO(write_after_free_found_by_a_trim, CACHED_SHAPES) {
    write_after_free(shape, 0, 16);
    malloc_trim(0);
}

static void *write_after_free_here(void *shape) {
    write_after_free(*(struct shape *)shape, 0, 16);
    return NULL;
}

/* The cache outlives its thread, for the next one to adopt. */
SCENARIO(write_after_free_found_after_the_thread_has_ended, CACHED_SHAPES) {
    run_in_thread(write_after_free_here, &shape);
    malloc_trim(0);
}

SCENARIO(wrong_size_too_large, .shapes = EDGE_SHAPES) {
    void *block = allocate(shape);
    size_t size_bytes = malloc_usable_size(block) + 1;
    if (shape.alignment_bytes)
        free_aligned_sized(expecting("wrong size", "free_aligned_sized", block), shape.alignment_bytes,
                           size_bytes);
    else
        free_sized(expecting("wrong size", "free_sized", block), size_bytes);
}

SCENARIO(wrong_size_too_small, .shapes = TIER_SHAPES) {
    free_sized(expecting("wrong size", "free_sized", allocate(shape)), shape.size_bytes / 4);
}

SCENARIO(wrong_size_that_overflows, .shapes = TIER_SHAPES) {
    free_sized(expecting("wrong size", "free_sized", allocate(shape)), SIZE_MAX);
}

SCENARIO(no_contents_stop_a_correct_program, .shapes = EDGE_SHAPES, .min_size_bytes = 16) {
    uintptr_t other = (uintptr_t)allocate(shape);
    for (size_t first = 0; first < 6; first++) {
        for (size_t second = 0; second < 6; second++) {
            uintptr_t *block = allocate(shape);
            uintptr_t self = (uintptr_t)block;
            uintptr_t words[] = {0, UINTPTR_MAX, self, ~self, other, self ^ other};
            block[0] = words[first];
            block[1] = words[second];
            free(block);
        }
    }
}

/* Such blocks still hold whatever the allocator wrote there, under this size or an earlier one. */
SCENARIO(blocks_that_are_never_written_stop_no_program) {
    void *blocks[500] = {NULL};
    unsigned seed = 1;
    for (size_t step = 0; step < 100000; step++) {
        size_t slot = (size_t)rand_r(&seed) % COUNT_OF(blocks);
        size_t size_bytes = 1 + (size_t)rand_r(&seed) % ((size_t)16 << (step / 3000 % 14));
        if (step % 4 != 0) {
            free(blocks[slot]);
            blocks[slot] = NULL;
        }
        blocks[slot] = realloc(blocks[slot], size_bytes);
        REQUIRE(blocks[slot]);
        if (step % 7000 == 0)
            malloc_trim(0);
    }
    free_all(blocks, COUNT_OF(blocks));
}
