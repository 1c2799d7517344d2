/* buddyheap's own interface, for C11 and C++. The malloc family needs no header of ours.
 *
 * Throughout: a NULL heap is the process's heap. A wrong argument (EINVAL) or an exhausted limit (ENOMEM)
 * gives NULL or -1, sets errno and leaves the object usable. A mistake such as a double free, or a free into
 * the wrong heap, aborts after one line on stderr. See buddyheap(3).
 */
#ifndef BUDDYHEAP_H
#define BUDDYHEAP_H

#include <stdbool.h>
#include <stddef.h>

#define BH_VERSION "0.1.0"

#define BH_EXPORT __attribute__((visibility("default")))
#define BH_MUST_USE __attribute__((warn_unused_result))

#ifdef __cplusplus
extern "C" {
#endif

/* The process's heap */

/* Sets options of the process's heap, written as in BUDDYHEAP_OPTIONS. Returns 0, or -1 with errno EINVAL if
 * one was wrong; that one gets a line on stderr, and the others still take effect. */
BH_EXPORT int bh_configure(const char *options);

/* Called when a request cannot be met even with every cache emptied. No lock is held, so it may free.
 * It returns true to have the request tried again, or false to let it fail. It must return: no longjmp, no
 * exception. A request that it makes itself fails without calling it again. */
typedef bool bh_oom_handler(size_t size_bytes, void *context);

/* For the process's heap. NULL removes the handler. */
BH_EXPORT void bh_set_oom_handler(bh_oom_handler *handler, void *context);

/* Heaps */

typedef struct bh_heap bh_heap;

/* Which hole a block of 1 to 64 KiB goes into: the smallest that will do, the lowest, or the largest. */
enum bh_fit { BH_FIT_BEST, BH_FIT_FIRST, BH_FIT_WORST };

/* The least that a heap's limit or memory may be. */
#define BH_HEAP_MIN_BYTES ((size_t)64 * 1024)
#define BH_NAME_MAX_BYTES 63

/* A field that is zero has its default. */
struct bh_heap_options {
    const char *name;   /* For statistics; it is copied. */
    size_t limit_bytes; /* On resident memory, bookkeeping included. 0 is no limit. */
    enum bh_fit fit;
    bool single_threaded; /* The caller sees to it that one thread at a time uses the heap. */
    bh_oom_handler *oom_handler;
    void *oom_context;
    /* The heap lives wholly here, at any alignment, and makes no system call. It takes no other limit.
     * The memory is the heap's until bh_heap_destroy(), which must be called before the memory goes. */
    void *memory;
    size_t memory_bytes;
};

/* NULL options are all defaults. */
BH_EXPORT BH_MUST_USE bh_heap *bh_heap_create(const struct bh_heap_options *options);
/* Releases every block at once. No other thread may be in a call on the heap. NULL is ignored. */
BH_EXPORT void bh_heap_destroy(bh_heap *heap);
BH_EXPORT const char *bh_heap_name(const bh_heap *heap);
/* 0 is no limit. Live blocks stay, whatever the limit. The process's is set by bh_configure(). */
BH_EXPORT int bh_heap_set_limit(bh_heap *heap, size_t limit_bytes);

/* As their namesakes in the malloc family. */
BH_EXPORT BH_MUST_USE void *bh_heap_malloc(bh_heap *heap, size_t size_bytes);
BH_EXPORT BH_MUST_USE void *bh_heap_calloc(bh_heap *heap, size_t count, size_t each_bytes);
BH_EXPORT BH_MUST_USE void *bh_heap_realloc(bh_heap *heap, void *block, size_t size_bytes);
BH_EXPORT BH_MUST_USE void *bh_heap_aligned_alloc(bh_heap *heap, size_t alignment, size_t size_bytes);
BH_EXPORT void bh_heap_free(bh_heap *heap, void *block);
/* Not for blocks from bh_heap_aligned_alloc(). */
BH_EXPORT void bh_heap_free_sized(bh_heap *heap, void *block, size_t size_bytes);
BH_EXPORT size_t bh_heap_usable_size(bh_heap *heap, const void *block);
/* Gives back to the system all that can be. True if there was any. */
BH_EXPORT bool bh_heap_trim(bh_heap *heap);

/* Returns false to end the walk. No lock is held: it may free or move the block that it is given. */
typedef bool bh_block_visitor(void *block, size_t usable_bytes, void *context);

/* Visits each live block once; those that come or go meanwhile may or may not be visited. False if the
 * visitor ended the walk. */
BH_EXPORT bool bh_heap_walk(bh_heap *heap, bh_block_visitor *visit, void *context);
/* The first broken invariant as text, or NULL if the heap is sound. */
BH_EXPORT const char *bh_heap_check(bh_heap *heap);

/* Batches and sizes */

/* Returns how many blocks it has stored. Fewer than `count` means ENOMEM. */
BH_EXPORT BH_MUST_USE size_t bh_heap_malloc_batch(bh_heap *heap, size_t size_bytes, void **blocks,
                                                  size_t count);
/* The blocks may have any sizes, or be NULL. */
BH_EXPORT void bh_heap_free_batch(bh_heap *heap, void *const *blocks, size_t count);
/* The usable size that a request would get; 0, with ENOMEM, if no block can be that large. */
BH_EXPORT size_t bh_heap_good_size(bh_heap *heap, size_t size_bytes);

/* Moving data */

/* Whether the block keeps memory resident that is mostly unused, so that moving it would help to free a page.
 */
BH_EXPORT bool bh_heap_should_move(bh_heap *heap, const void *block);
/* Returns where the block now is: a new address, with the same contents and usable size, or the old one if
 * there is no better place. It never fails. Only the alignment of bh_heap_malloc() is sure to be kept. */
BH_EXPORT BH_MUST_USE void *bh_heap_move(bh_heap *heap, void *block);

/* Pages: the heap's buddy system */

/* Whatever the kernel's page is. */
#define BH_PAGE_BYTES ((size_t)4096)
#define BH_ORDER_COUNT 25

/* 2^order pages, aligned to their size. */
BH_EXPORT BH_MUST_USE void *bh_pages_alloc(bh_heap *heap, unsigned order);
BH_EXPORT void bh_pages_free(bh_heap *heap, void *pages, unsigned order);
/* Exactly so many pages, aligned to one. */
BH_EXPORT BH_MUST_USE void *bh_pages_alloc_exact(bh_heap *heap, size_t page_count);
BH_EXPORT void bh_pages_free_exact(bh_heap *heap, void *pages, size_t page_count);
/* How many free blocks of each order the heap has, as /proc/buddyinfo gives the kernel's. */
BH_EXPORT void bh_pages_count_free(bh_heap *heap, size_t counts[BH_ORDER_COUNT]);

#ifdef __cplusplus
}
#endif

#include <buddyheap/pools.h>
#include <buddyheap/regions.h>
#include <buddyheap/stats.h>

#endif
