#include "tests/api/fixture.h"

#include "allocator/api/debugger.h"

#include <string.h>

struct scene {
    bh_heap *heap, *other;
    size_t size_bytes;
    char *block;
};

#define MISTAKE(name, ...)                                                                                   \
    static void name(void *argument) {                                                                       \
        struct scene scene = *(struct scene *)argument;                                                      \
        __VA_ARGS__;                                                                                         \
    }

MISTAKE(free_twice, bh_heap_free(scene.heap, scene.block), bh_heap_free(scene.heap, scene.block))
MISTAKE(batch_twice, bh_heap_free_batch(scene.heap, (void *[]){scene.block, NULL, scene.block}, 3))
MISTAKE(realloc_freed, bh_heap_free(scene.heap, scene.block),
        scene.block = bh_heap_realloc(scene.heap, scene.block, 1))
MISTAKE(move_freed, bh_heap_free(scene.heap, scene.block),
        scene.block = bh_heap_move(scene.heap, scene.block))
MISTAKE(free_interior, bh_heap_free(scene.heap, scene.block + 16))
MISTAKE(free_stack, bh_heap_free(scene.heap, &scene))
MISTAKE(free_wrong_size, bh_heap_free_sized(scene.heap, scene.block, 2 * scene.size_bytes))
MISTAKE(free_wrong_count, bh_pages_free_exact(scene.heap, bh_pages_alloc_exact(scene.heap, 3), 2))
MISTAKE(free_pages_twice, scene.block = bh_pages_alloc(scene.heap, 1),
        bh_pages_free(scene.heap, scene.block, 1), bh_pages_free(scene.heap, scene.block, 1))
MISTAKE(free_into_other, bh_heap_free(scene.other, scene.block))
MISTAKE(realloc_in_other, scene.block = bh_heap_realloc(scene.other, scene.block, 1))
MISTAKE(free_into_process, bh_heap_free(NULL, scene.block))
MISTAKE(free_from_process, bh_heap_free(scene.heap, bh_heap_malloc(NULL, scene.size_bytes)))
MISTAKE(write_freed, bh_heap_free(scene.heap, scene.block), memset(scene.block, 1, 8),
        bh_heap_trim(scene.heap))

TEST(mistakes_are_named) {
    const size_t sizes[] = {48, 5000, 300 * KIB, 9 * MIB};
    FOR_EACH_KIND(kind) {
        bool is_in_memory = kind & KIND_IN_MEMORY;
        struct scene scene = {.heap = open_heap(kind, is_in_memory ? MIB : 0, (struct bh_heap_options){0}),
                              .other = bh_heap_create(NULL)};
        /* Each kind takes every other size, to keep the number of children down. */
        for (size_t i = kind == 1 || kind == 2; i < ARRAY_COUNT(sizes) - is_in_memory; i += 2) {
            scene.block = bh_heap_malloc(scene.heap, scene.size_bytes = sizes[i]);
            CU_ASSERT(aborts_with(free_twice, &scene, "double free in bh_heap_free("));
            CU_ASSERT(aborts_with(batch_twice, &scene, "double free in bh_heap_free_batch("));
            CU_ASSERT(aborts_with(realloc_freed, &scene, "use after free in bh_heap_realloc("));
            CU_ASSERT(aborts_with(move_freed, &scene, "use after free in bh_heap_move("));
            CU_ASSERT(aborts_with(free_interior, &scene, "interior pointer in bh_heap_free("));
            CU_ASSERT(aborts_with(free_wrong_size, &scene, "wrong size in bh_heap_free_sized("));
            CU_ASSERT(aborts_with(free_into_other, &scene, "wrong heap or pool in bh_heap_free("));
            CU_ASSERT(aborts_with(realloc_in_other, &scene, "wrong heap or pool in bh_heap_realloc("));
        }
        CU_ASSERT(aborts_with(free_stack, &scene, "foreign pointer in bh_heap_free("));
        CU_ASSERT(aborts_with(free_wrong_count, &scene, "wrong size in bh_pages_free_exact("));
        CU_ASSERT(aborts_with(free_pages_twice, &scene, "double free in bh_pages_free("));
        if (!debugger_is_present()) {
            scene.block = bh_heap_malloc(scene.heap, scene.size_bytes = 48);
            CU_ASSERT(aborts_with(free_into_process, &scene, "wrong heap or pool in bh_heap_free("));
            CU_ASSERT(aborts_with(free_from_process, &scene, "wrong heap or pool in bh_heap_free("));
            CU_ASSERT(kind == KIND_IN_MEMORY || aborts_with(write_freed, &scene, "write after free"));
        }
        bh_heap_destroy(scene.other);
        close_heap(scene.heap);
    }
}
