/* Regions: blocks are cut one after another and released together. One thread at a time uses a region and its
 * children. Errors are as in buddyheap.h. */
#ifndef BUDDYHEAP_REGIONS_H
#define BUDDYHEAP_REGIONS_H

#include <buddyheap.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct bh_region bh_region;

/* A field that is zero has its default. */
struct bh_region_options {
    /* The most unused memory to keep for reuse after a reset or a rewind. The default is 8 MiB, or a
     * sixteenth of the heap's limit if that is less. 1 keeps none. */
    size_t retain_bytes;
};

/* NULL options are all defaults. */
BH_EXPORT BH_MUST_USE bh_region *bh_region_create(bh_heap *heap, const struct bh_region_options *options);
/* A region that ends with the blocks that `parent` hands out just now, unless it is destroyed sooner. */
BH_EXPORT BH_MUST_USE bh_region *bh_region_create_child(bh_region *parent);
/* Runs the cleanups and destroys the children, newest first, and then releases every block. */
BH_EXPORT void bh_region_reset(bh_region *region);
/* The same, and the region goes too. NULL is ignored. */
BH_EXPORT void bh_region_destroy(bh_region *region);

/* Aligned to 16 bytes. */
BH_MUST_USE static inline void *bh_region_alloc(bh_region *region, size_t size_bytes);
BH_EXPORT BH_MUST_USE void *bh_region_aligned_alloc(bh_region *region, size_t alignment, size_t size_bytes);
BH_EXPORT BH_MUST_USE void *bh_region_calloc(bh_region *region, size_t count, size_t each_bytes);
BH_EXPORT BH_MUST_USE char *bh_region_strdup(bh_region *region, const char *text);
BH_EXPORT BH_MUST_USE char *bh_region_strndup(bh_region *region, const char *text, size_t max_length);

/* It may use the region, but not reset, rewind or destroy it or a region above it. */
typedef void bh_cleanup(void *context);

/* Has `cleanup` run when the blocks that the region hands out just now are released. Returns 0 or -1. */
BH_EXPORT BH_MUST_USE int bh_region_add_cleanup(bh_region *region, bh_cleanup *cleanup, void *context);

/* A moment in a region's life. The fields are private. */
struct bh_region_mark {
    const bh_region *region;
    char *next, *end;
    uint64_t reset_count, chunk_serial, attachment_serial;
};

BH_EXPORT struct bh_region_mark bh_region_get_mark(const bh_region *region);
/* Resets what came after the mark. That mark stays good, and later ones do not. Returns 0, or -1 with EINVAL
 * for a mark of another region, or one that lies in what has been released. */
BH_EXPORT int bh_region_rewind(bh_region *region, struct bh_region_mark mark);

/* What the region has from its heap, its children apart. */
BH_EXPORT size_t bh_region_held_bytes(const bh_region *region);

/* The rest is private. */

/* How a region begins. Both are multiples of 16. */
struct bh_region_head {
    char *next, *end;
};

BH_EXPORT void *bh_region_alloc_slowly(bh_region *region, size_t size_bytes);

static inline void *bh_region_alloc(bh_region *region, size_t size_bytes) {
    struct bh_region_head *head = (struct bh_region_head *)(void *)region;
    char *block = head->next;
    /* Size 0 wraps round, and gets a block of its own from the slow path. */
    if (__builtin_expect(size_bytes - 1 >= (size_t)(head->end - block), 0))
        return bh_region_alloc_slowly(region, size_bytes);
    head->next = block + ((size_bytes + 15) & ~(size_t)15);
    if (!block)
        __builtin_unreachable();
    return block;
}

#ifdef __cplusplus
}
#endif
#endif
