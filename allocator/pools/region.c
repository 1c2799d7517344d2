/* Regions.
 *
 * Chunks and attachments, which are cleanups and children, are each listed newest first with rising serial
 * numbers, so going back to a mark takes a prefix off both lists. The region itself lies in its first chunk.
 * Under a debugger each block is a chunk, and the heap guards it as it does any block.
 */
#include "allocator/api/debugger.h"
#include "allocator/pools/source.h"

#include <buddyheap/regions.h>
#include <string.h>

#define FIRST_CHUNK_BYTES (4 * KIB)
/* Chunks double up to the largest size that the heap caches. */
#define CHUNK_MAX_BYTES BIN_MAX_BYTES
#define DEFAULT_RETAIN_BYTES (8 * MIB)
/* Of a heap's limit, the most that is one chunk or is retained. */
enum { HEAP_SHARE = 16 };

struct chunk {
    _Alignas(MIN_ALIGNMENT) struct chunk *older;
    size_t size_bytes;
    uint64_t serial;
};

struct attachment {
    struct attachment *older, *newer;
    uint64_t serial;
    bh_cleanup *cleanup; /* NULL for a child. */
    void *context;
};

struct bh_region {
    _Alignas(MIN_ALIGNMENT) struct bh_region_head head;
    struct bh_heap *heap;
    struct chunk *chunks;
    struct chunk *spares; /* In the order of their last use, which suits a repeat of the same work. */
    struct attachment *attachments;
    struct bh_region *parent;
    struct attachment in_parent;
    uint64_t last_serial, reset_count;
    size_t first_bytes, used_bytes, spare_bytes, retain_bytes;
    bool is_watched;
};

static void bump_in_first_chunk(struct bh_region *region) {
    region->head = (struct bh_region_head){(char *)(region + 1), (char *)region + region->first_bytes};
}

static struct bh_region *create(struct bh_heap *heap, size_t retain_bytes, const char *call) {
    bool is_watched = source_is_watched(heap);
    size_t size_bytes = is_watched ? sizeof(struct bh_region) : FIRST_CHUNK_BYTES;
    struct bh_region *region = source_take(heap, size_bytes, MIN_ALIGNMENT, call);
    if (!region && !(region = source_insist(heap, size_bytes = sizeof *region, MIN_ALIGNMENT, call)))
        return fail_with(ENOMEM);
    *region = (struct bh_region){.heap = heap,
                                 .first_bytes = size_bytes,
                                 .used_bytes = size_bytes,
                                 .retain_bytes = is_watched ? 0 : retain_bytes,
                                 .is_watched = is_watched};
    bump_in_first_chunk(region);
    return region;
}

static void attach(struct bh_region *region, struct attachment *attachment, bh_cleanup *cleanup,
                   void *context) {
    *attachment = (struct attachment){region->attachments, NULL, ++region->last_serial, cleanup, context};
    if (attachment->older)
        attachment->older->newer = attachment;
    region->attachments = attachment;
}

static void detach(struct bh_region *region, const struct attachment *attachment) {
    *(attachment->newer ? &attachment->newer->older : &region->attachments) = attachment->older;
    if (attachment->older)
        attachment->older->newer = attachment->newer;
}

bh_region *bh_region_create(bh_heap *heap, const struct bh_region_options *options) {
    if (!heap && !registry_start())
        return fail_with(ENOMEM);
    return create(heap,
                  options && options->retain_bytes
                      ? options->retain_bytes
                      : min_size(DEFAULT_RETAIN_BYTES, source_capacity_bytes(heap) / HEAP_SHARE),
                  __func__);
}

bh_region *bh_region_create_child(bh_region *parent) {
    if (!parent)
        return fail_with(EINVAL);
    struct bh_region *child = create(parent->heap, parent->retain_bytes, __func__);
    if (child) {
        child->parent = parent;
        attach(parent, &child->in_parent, NULL, child);
    }
    return child;
}

static struct chunk *pop_spare(struct bh_region *region) {
    struct chunk *chunk = region->spares;
    region->spares = chunk->older;
    region->spare_bytes -= chunk->size_bytes;
    return chunk;
}

static void release_chunks(struct bh_region *region, uint64_t kept_serial, const char *call) {
    while (region->chunks && region->chunks->serial > kept_serial) {
        struct chunk *chunk = region->chunks;
        region->chunks = chunk->older;
        region->used_bytes -= chunk->size_bytes;
        if (chunk->size_bytes > region->retain_bytes) {
            source_give(region->heap, chunk, call);
            continue;
        }
        chunk->older = region->spares;
        region->spares = chunk;
        region->spare_bytes += chunk->size_bytes;
    }
    while (region->spare_bytes > region->retain_bytes)
        source_give(region->heap, pop_spare(region), call);
}

/* For a region with no attachment left. */
static void dispose(struct bh_region *region, const char *call) {
    if (region->parent)
        detach(region->parent, &region->in_parent);
    region->retain_bytes = 0;
    release_chunks(region, 0, call);
    source_give(region->heap, region, call);
}

/* Without recursion, since children may nest to any depth. */
static void end_attachments(struct bh_region *root, uint64_t kept_serial, const char *call) {
    for (struct bh_region *region = root;;) {
        struct attachment *newest = region->attachments;
        if (region == root && (!newest || newest->serial <= kept_serial))
            return;
        if (!newest) {
            struct bh_region *parent = region->parent;
            dispose(region, call);
            region = parent;
        } else if (newest->cleanup) {
            detach(region, newest);
            newest->cleanup(newest->context);
        } else {
            region = newest->context;
        }
    }
}

void bh_region_reset(bh_region *region) {
    end_attachments(region, 0, __func__);
    release_chunks(region, 0, __func__);
    bump_in_first_chunk(region);
    region->reset_count++;
}

void bh_region_destroy(bh_region *region) {
    if (!region)
        return;
    end_attachments(region, 0, __func__);
    dispose(region, __func__);
}

struct bh_region_mark bh_region_get_mark(const bh_region *region) {
    return (struct bh_region_mark){region,
                                   region->head.next,
                                   region->head.end,
                                   region->reset_count,
                                   region->chunks ? region->chunks->serial : 0,
                                   region->last_serial};
}

static bool is_current(const struct bh_region *region, const struct bh_region_mark *mark) {
    if (mark->region != region || mark->reset_count != region->reset_count ||
        (mark->end == region->head.end && mark->next > region->head.next))
        return false;
    const struct chunk *chunk = region->chunks;
    while (chunk && chunk->serial > mark->chunk_serial)
        chunk = chunk->older;
    return (chunk ? chunk->serial : 0) == mark->chunk_serial;
}

int bh_region_rewind(bh_region *region, struct bh_region_mark mark) {
    if (!is_current(region, &mark)) {
        errno = EINVAL;
        return -1;
    }
    end_attachments(region, mark.attachment_serial, __func__);
    release_chunks(region, mark.chunk_serial, __func__);
    region->head = (struct bh_region_head){mark.next, mark.end};
    return 0;
}

static struct chunk *sized(struct chunk *chunk, size_t size_bytes) {
    if (chunk)
        chunk->size_bytes = size_bytes;
    return chunk;
}

/* Spares that are too small go, so none is left when the heap is asked. */
static struct chunk *find_chunk(struct bh_region *region, size_t needed_bytes, const char *call) {
    while (region->spares) {
        struct chunk *spare = pop_spare(region);
        if (spare->size_bytes >= needed_bytes)
            return spare;
        source_give(region->heap, spare, call);
    }
    size_t most_bytes = min_size(CHUNK_MAX_BYTES, source_capacity_bytes(region->heap) / HEAP_SHARE);
    size_t wanted_bytes = max_size(region->used_bytes, 2 * min_size(needed_bytes, most_bytes));
    for (size_t size_bytes = bit_of(floor_log2(min_size(2 * wanted_bytes, most_bytes) | 1));
         size_bytes > needed_bytes && !region->is_watched; size_bytes /= 4) {
        struct chunk *chunk = source_take(region->heap, size_bytes, MIN_ALIGNMENT, call);
        if (chunk)
            return sized(chunk, size_bytes);
    }
    return sized(source_insist(region->heap, needed_bytes, MIN_ALIGNMENT, call), needed_bytes);
}

static void *alloc_in_new_chunk(struct bh_region *region, size_t alignment, size_t size_bytes,
                                const char *call) {
    if (size_bytes > PTRDIFF_MAX / 2 || alignment > PTRDIFF_MAX / 2)
        return fail_with(ENOMEM);
    size_t rounded_bytes = round_up(max_size(size_bytes, 1), MIN_ALIGNMENT);
    size_t gap_bytes = region->is_watched ? MIN_ALIGNMENT : 0;
    struct chunk *chunk =
        find_chunk(region, sizeof *chunk + gap_bytes + alignment - MIN_ALIGNMENT + rounded_bytes, call);
    if (!chunk)
        return fail_with(ENOMEM);
    chunk->older = region->chunks;
    chunk->serial = ++region->last_serial;
    region->chunks = chunk;
    region->used_bytes += chunk->size_bytes;
    char *first = (char *)(chunk + 1), *end = (char *)chunk + chunk->size_bytes;
    char *block = (char *)round_up((uintptr_t)first + gap_bytes, alignment);
    if (region->is_watched) {
        debugger_forbid(first, block - first);
        debugger_forbid(block + size_bytes, end - block - size_bytes);
    } else if (end - (block + rounded_bytes) > region->head.end - region->head.next) {
        region->head = (struct bh_region_head){block + rounded_bytes, end};
    }
    return block;
}

static void *alloc_aligned(struct bh_region *region, size_t alignment, size_t size_bytes, const char *call) {
    size_t padding_bytes = -(uintptr_t)region->head.next & (alignment - 1);
    if (max_size(size_bytes, 1) > excess(region->head.end - region->head.next, padding_bytes))
        return alloc_in_new_chunk(region, alignment, size_bytes, call);
    char *block = region->head.next + padding_bytes;
    region->head.next = block + round_up(max_size(size_bytes, 1), MIN_ALIGNMENT);
    return block;
}

void *bh_region_alloc_slowly(bh_region *region, size_t size_bytes) {
    return alloc_aligned(region, MIN_ALIGNMENT, size_bytes, "bh_region_alloc");
}

void *bh_region_aligned_alloc(bh_region *region, size_t alignment, size_t size_bytes) {
    return is_power_of_two(alignment)
               ? alloc_aligned(region, max_size(alignment, MIN_ALIGNMENT), size_bytes, __func__)
               : fail_with(EINVAL);
}

void *bh_region_calloc(bh_region *region, size_t count, size_t each_bytes) {
    size_t size_bytes;
    if (__builtin_mul_overflow(count, each_bytes, &size_bytes))
        return fail_with(ENOMEM);
    void *block = bh_region_alloc(region, size_bytes);
    return block ? memset(block, 0, size_bytes) : NULL;
}

char *bh_region_strndup(bh_region *region, const char *text, size_t max_length) {
    if (!text)
        return fail_with(EINVAL);
    size_t length = strnlen(text, max_length);
    char *copy = bh_region_alloc(region, length + 1);
    if (copy)
        ((char *)memcpy(copy, text, length))[length] = '\0';
    return copy;
}

char *bh_region_strdup(bh_region *region, const char *text) {
    return bh_region_strndup(region, text, PTRDIFF_MAX);
}

int bh_region_add_cleanup(bh_region *region, bh_cleanup *cleanup, void *context) {
    struct attachment *attachment = cleanup ? bh_region_alloc(region, sizeof *attachment) : fail_with(EINVAL);
    if (!attachment)
        return -1;
    attach(region, attachment, cleanup, context);
    return 0;
}

size_t bh_region_held_bytes(const bh_region *region) {
    return region->used_bytes + region->spare_bytes;
}
