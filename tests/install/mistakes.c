/* Usage: mistakes NAME... Makes those mistakes, for a debugger to report. "none" only uses the library. */
#include <buddyheap.h>
#include <stdlib.h>
#include <string.h>

static volatile char sink;

static void make_mistake(bh_heap *heap, const char *name) {
    char *block = bh_heap_calloc(heap, 1, 48), *neighbour = bh_heap_malloc(heap, 48);
    char *pages = bh_pages_alloc(heap, 0);
    if (strcmp(name, "overflow") == 0)
        block[48] = 1;
    char *moved = bh_heap_realloc(heap, block, 10 << 10);
    sink = moved[47];
    bh_pages_free(heap, pages, 0);
    char *reused = bh_heap_malloc(heap, 48);
    if (strcmp(name, "stale") == 0)
        sink = block[0];
    bh_region *region = bh_region_create(heap, NULL);
    char *in_region = bh_region_alloc(region, 48);
    bh_region_destroy(region);
    if (strcmp(name, "stale-region") == 0)
        sink = in_region[0];
    if (strcmp(name, "stale-page") == 0)
        sink = pages[100];
    bh_heap_free_batch(heap, (void *[]){neighbour, moved, reused}, 3);
}

int main(int argc, char **argv) {
    static char memory[1 << 20];
    static bh_heap *kept;
    bh_heap *heaps[] = {
        bh_heap_create(NULL),
        bh_heap_create(&(struct bh_heap_options){.memory = memory, .memory_bytes = sizeof memory}),
        NULL,
    };
    for (size_t heap = 0; heap < 3; heap++) {
        for (int i = 1; i < argc; i++)
            make_mistake(heaps[heap], argv[i]);
        /* A block that goes with its heap is no leak. */
        if (heaps[heap] && !bh_heap_malloc(heaps[heap], 1))
            return 1;
        bh_heap_destroy(heaps[heap]);
    }
    memset(memory, 0, sizeof memory);
    /* Nor is one that only a heap's block points to. */
    kept = bh_heap_create(NULL);
    *(void **)bh_heap_malloc(kept, sizeof(void *)) = malloc(100);
    /* A heap may live in another's block. */
    bh_heap *inner = bh_heap_create(
        &(struct bh_heap_options){.memory = bh_heap_malloc(kept, 1 << 20), .memory_bytes = 1 << 20});
    return !bh_heap_malloc(inner, 100);
}
