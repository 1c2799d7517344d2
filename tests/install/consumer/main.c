/* Prints the version, and whether malloc is the library's. It is both C and C++. */
#include <buddyheap.h>
#include <stdio.h>

static bool is_other_block(void *block, size_t usable_bytes, void *wanted) {
    (void)usable_bytes;
    return block != wanted;
}

int main(void) {
    bh_heap *heap = bh_heap_create(NULL);
    bh_region *region = heap ? bh_region_create(heap, NULL) : NULL;
    if (!region || !bh_region_alloc(region, 100))
        return 1;
    bh_region_destroy(region);
    bh_heap_destroy(heap);
    /* From inside libc, so that the program itself never names malloc. */
    FILE *file = fopen("/dev/null", "r");
    printf("%s %s\n", BH_VERSION, bh_heap_walk(NULL, is_other_block, file) ? "kept" : "replaced");
    return fclose(file);
}
