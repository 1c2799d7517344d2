/* Making and ending pools, and choosing the sizes of their parts. */
#include "allocator/pools/fronts.h"
#include "allocator/pools/pool.h"
#include "allocator/pools/store.h"
#include "allocator/pools/threads.h"

#include <string.h>
#include <unistd.h>

/* Chunks have at least eight blocks and this size, within a share of the heap's limit. */
#define CHUNK_USUAL_BYTES (64 * KIB)
#define CHUNK_MAX_BYTES MIB
/* What a thread's stacks of one shared pool may come to hold; the classes of an SGI pool each get a quarter.
 */
#define STACKED_MAX_BYTES (4 * MIB)

enum {
    CACHE_LINE_BYTES = 64,
    CHUNK_MIN_BLOCK_COUNT = 8,
    /* Of a heap's limit, the most that is one chunk, or the blocks on one stack of a shared pool. */
    HEAP_SHARE = 64,
    /* Of a heap's limit, the most that is the array of one stack. */
    ARRAY_SHARE = 256,
    STACK_MAX_COUNT = (1 << 20) - 1,
    /* Preallocated stacks hold an eighth of the count between them, and none is made for less than this. */
    HIDDEN_SHARE = 8,
    RESERVED_STACK_MIN_COUNT = 8,
    DEFAULT_THREAD_MIN_COUNT = 8,
};

static size_t alignment_of(const struct bh_pool_options *options) {
    return options->alignment ? max_size(options->alignment, STEP_BYTES) : MIN_ALIGNMENT;
}

/* Blocks a multiple of 1 KiB apart would all start in the same few sets of the processor's caches. */
static size_t stride_of(const struct bh_pool_options *options) {
    size_t alignment = alignment_of(options), stride_bytes = round_up(options->size_bytes, alignment);
    return stride_bytes % KIB == 0 && alignment <= CACHE_LINE_BYTES ? stride_bytes + CACHE_LINE_BYTES
                                                                    : stride_bytes;
}

static unsigned choose_chunk_shift(const struct bh_pool_options *options, size_t class_count,
                                   size_t heap_bytes) {
    size_t wanted_bytes = CHUNK_USUAL_BYTES;
    for (size_t index = 0; index < class_count; index++)
        wanted_bytes = max_size(wanted_bytes, CHUNK_MIN_BLOCK_COUNT * stride_of(&options[index]));
    size_t most_bytes = max_size(min_size(CHUNK_MAX_BYTES, heap_bytes / HEAP_SHARE), PAGE_BYTES);
    return min_size(ceil_log2(wanted_bytes), floor_log2(most_bytes));
}

static size_t choose_reserved_front_count(const struct pool *pool, const struct bh_pool_options *options) {
    size_t most_count = 0;
    for (size_t index = 0; index < pool->class_count; index++)
        most_count = max_size(most_count, options[index].count);
    if (!pool->is_shared)
        return most_count > 0;
    size_t thread_count = options->thread_count ? options->thread_count
                                                : max_size(2 * process_instance.heap.space.os->cpu_count,
                                                           DEFAULT_THREAD_MIN_COUNT);
    return min_size(min_size(thread_count, BH_THREAD_SLOT_COUNT - 1),
                    most_count / HIDDEN_SHARE / RESERVED_STACK_MIN_COUNT);
}

static void init_class(struct pool *pool, size_t index, const struct bh_pool_options *options,
                       size_t front_count) {
    struct pool_class *size_class = &pool->classes[index];
    size_t alignment = alignment_of(options), stride_bytes = stride_of(options);
    *size_class = (struct pool_class){round_up(options->size_bytes, STEP_BYTES),
                                      stride_bytes,
                                      alignment,
                                      options->count,
                                      options->when_empty,
                                      .is_elastic = !options->count};

    /* With m = 2^64 / step + 1, the nth multiple of the step times m is n * (step * m), modulo 2^64. That is
     * at most the chunk's size, and any other offset that an address can have gives far more. */
    size_t step_bytes = pool->is_sgi ? STEP_BYTES : stride_bytes;
    size_t granule_bytes = bit_of(pool->store.ranges.shift);
    size_class->lead_bytes =
        alignment <= granule_bytes / CHUNK_MIN_BLOCK_COUNT ? max_size(alignment, CACHE_LINE_BYTES) : 0;
    size_class->chunk_bytes = max_size((granule_bytes - size_class->lead_bytes) / step_bytes, 1) * step_bytes;
    size_class->multiplier = -(uint64_t)step_bytes / step_bytes + 2; /* 2^64 / step + 1, without libgcc. */
    size_class->bound =
        ((size_class->chunk_bytes - stride_bytes) / step_bytes + 1) * (step_bytes * size_class->multiplier);

    size_t heap_bytes = source_capacity_bytes(pool->head.heap);
    size_t most_count = min_size(STACK_MAX_COUNT, heap_bytes / ARRAY_SHARE / sizeof(void *));
    size_t stacked_bytes = min_size(STACKED_MAX_BYTES / (pool->is_sgi ? 4 : 1), heap_bytes / HEAP_SHARE);
    size_class->max_stack_count =
        pool->is_shared ? min_size(most_count, stacked_bytes / stride_bytes) : most_count;
    if (front_count)
        size_class->reserved_stack_count =
            min_size(size_class->max_stack_count,
                     pool->is_shared ? options->count / HIDDEN_SHARE / front_count : options->count);
    size_class->reserved_count =
        options->count + (pool->is_shared ? front_count * size_class->reserved_stack_count : 0);
}

static void init_head(struct pool *pool) {
    struct bh_pool_head *head = &pool->head;
    for (size_t slot = 0; slot < BH_THREAD_SLOT_COUNT; slot++)
        head->fronts[slot] = closed_front;
    head->routed_bytes = min_size(pool->classes[pool->class_count - 1].size_bytes, BH_ROUTED_MAX_BYTES);
    head->least_alignment = SIZE_MAX;
    for (size_t index = pool->class_count; index--;) {
        const struct pool_class *size_class = &pool->classes[index];
        head->least_alignment = min_size(head->least_alignment, size_class->alignment);
        memset(head->routes, (int)index, min_size(size_class->size_bytes, head->routed_bytes) / STEP_BYTES);
    }
}

/* Faulting in more than there is would end with the kernel killing some process. */
static bool could_be_reserved(struct bh_heap *heap, const struct bh_pool_options *options,
                              size_t class_count) {
    unsigned __int128 total_bytes = 0;
    for (size_t index = 0; index < class_count; index++)
        total_bytes += (unsigned __int128)options[index].count * stride_of(&options[index]);
    size_t heap_bytes = source_capacity_bytes(heap);
    if (total_bytes && heap_bytes == SIZE_MAX)
        heap_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
    return total_bytes <= heap_bytes;
}

static bool reserve(struct pool *pool, size_t front_count, const char *call) {
    for (bool is_trimmed = false; front_count;)
        if (fronts_add_spare(pool, true, call))
            front_count--;
        else if (!source_relieve(pool->head.heap, &is_trimmed, sizeof(struct bh_front), call))
            return false;
    for (size_t index = 0; index < pool->class_count; index++)
        if (!store_reserve(pool, index, call))
            return false;
    return true;
}

static void dispose(struct pool *pool, const char *call) {
    struct bh_heap *heap = pool->head.heap;
    fronts_destroy(pool, call);
    for (size_t index = 0; index < pool->class_count; index++)
        source_give(heap, pool->classes[index].pile.blocks, call);
    FOR_EACH_SHELF(pool) {
        shelf_release(pool, shelf, call);
        for (struct range_table *table = shelf->ranges.table, *outgrown; table; table = outgrown) {
            outgrown = table->outgrown;
            source_give(heap, table, call);
        }
    }
    source_give(heap, pool, call);
}

struct pool *pool_create(struct bh_heap *heap, const struct bh_pool_options *options, size_t class_count,
                         bool is_sgi, const char *call) {
    if (!registry_start() || !could_be_reserved(heap, options, class_count))
        return fail_with(ENOMEM);
    struct pool *pool =
        source_insist(heap, sizeof *pool + class_count * sizeof *pool->classes, _Alignof(struct pool), call);
    if (!pool)
        return fail_with(ENOMEM);
    struct os *os = instance_of(heap)->heap.space.os;
    *pool = (struct pool){
        .head = {.heap = heap, .largest_bytes = options[class_count - 1].size_bytes},
        /* The top bits are 10, as those of no pointer or small integer are. */
        .secret = os->random(os) >> 2 | bit_of(63),
        .class_count = class_count,
        .is_sgi = is_sgi,
        .is_shared = !options->single_threaded && !(heap && heap->sole_cache),
        .is_checked = options->checked || source_is_watched(heap),
    };
    FOR_EACH_SHELF(pool) {
        lock_init(&shelf->lock, os);
        shelf->ranges.shift = floor_log2(MIN_ALIGNMENT);
    }
    pool->store.ranges.shift = choose_chunk_shift(options, class_count, source_capacity_bytes(heap));
    size_t front_count = choose_reserved_front_count(pool, options);
    for (size_t index = 0; index < class_count; index++)
        init_class(pool, index, &options[index], front_count);
    init_head(pool);
    if ((pool->is_checked || reserve(pool, front_count, call)) &&
        (!pool->is_shared || threads_add_pool(pool)))
        return pool;
    dispose(pool, call);
    source_count_failure(heap);
    return fail_with(ENOMEM);
}

void pool_destroy(struct pool *pool, const char *call) {
    if (!pool)
        return;
    if (pool->is_shared)
        threads_remove_pool(pool);
    dispose(pool, call);
}

void pool_release(struct pool *pool, const char *call) {
    pool_lock(pool);
    for (size_t slot = 0; slot < (pool->is_shared ? BH_THREAD_SLOT_COUNT : 1); slot++)
        front_clear(pool, pool->head.fronts[slot]);
    store_clear(pool);
    pool_unlock(pool);
    FOR_EACH_SHELF(pool) {
        shelf_release(pool, shelf, call);
    }
}
