/* Usage: misuse PIECE HEAP ERROR. Makes one error in a block of 21 bytes, for a debugger to find. */
#include <buddyheap/pools.h>
#include <buddyheap/regions.h>
#include <string.h>

enum { SIZE_BYTES = 21 };

int main(int argc, char **argv) {
    if (argc != 4)
        return 2;
    bh_heap *heap = strcmp(argv[2], "own") == 0 ? bh_heap_create(NULL) : NULL;
    bh_sgi *sgi = bh_sgi_create(heap, NULL);
    bh_pool *pool = bh_pool_create(heap, &(struct bh_pool_options){SIZE_BYTES, .count = 100});
    bh_pool_set *set = bh_pool_set_create(heap, &(struct bh_pool_options){.size_bytes = 64}, 1);
    bh_region *region = bh_region_create(heap, NULL);
    char *blocks[] = {bh_sgi_realloc(sgi, bh_sgi_alloc(sgi, SIZE_BYTES - 2), SIZE_BYTES - 2, SIZE_BYTES),
                      bh_pool_alloc(pool), bh_pool_set_alloc(set, SIZE_BYTES),
                      bh_region_alloc(region, SIZE_BYTES)};
    const char *pieces[] = {"sgi", "pool", "set", "region"};
    volatile char *chosen = NULL;
    for (size_t i = 0; i < 4; i++) {
        memset(blocks[i], 1, SIZE_BYTES);
        if (strcmp(argv[1], pieces[i]) == 0)
            chosen = blocks[i];
    }
    if (strcmp(argv[3], "overflow") == 0)
        chosen[SIZE_BYTES] = 1;
    bh_sgi_free(sgi, blocks[0], SIZE_BYTES);
    bh_pool_free(pool, blocks[1]);
    bh_pool_set_free(set, blocks[2]);
    bh_region_reset(region);
    if (strcmp(argv[3], "use-after-free") == 0)
        chosen[SIZE_BYTES - 1] = 1;
    bh_region_destroy(region);
    bh_pool_set_destroy(set);
    bh_pool_destroy(pool);
    bh_sgi_destroy(sgi);
    bh_heap_destroy(heap);
    return 0;
}
