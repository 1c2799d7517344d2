#include "fuzz/api/library/library.h"

#include "allocator/size_class.h"

#include <errno.h>
#include <string.h>

static bool create_wrong_heap(const struct fuzz_op *op) {
    static char memory[BH_HEAP_MIN_BYTES], long_name[BH_NAME_MAX_BYTES + 2];
    size_t small_bytes = 1 + fuzz_size(op, BH_HEAP_MIN_BYTES - 2);
    const struct bh_heap_options options[] = {
        {.name = memset(long_name, 'x', BH_NAME_MAX_BYTES + 1)},
        {.fit = (enum bh_fit)(BH_FIT_WORST + 1 + op->count)},
        {.limit_bytes = small_bytes},
        {.memory_bytes = sizeof memory},
        {.memory = memory, .memory_bytes = small_bytes},
        {.memory = memory, .memory_bytes = SIZE_MAX - op->count},
        {.memory = memory, .memory_bytes = sizeof memory, .limit_bytes = sizeof memory},
    };
    return bh_heap_create(&options[op->slot % ARRAY_COUNT(options)]);
}

static bool create_wrong_pool(const struct fuzz_op *op) {
    size_t size_bytes = 1 + fuzz_size(op, KIB);
    const struct bh_pool_options options[] = {
        {.size_bytes = 0},
        {.size_bytes = BH_POOL_MAX_BYTES + size_bytes},
        {size_bytes, .alignment = 3 * bit_of(op->count % 20)},
        {size_bytes, .alignment = 2 * BH_POOL_MAX_BYTES},
        {size_bytes, .count = 1, .when_empty = (enum bh_when_empty)(BH_EMPTY_FAIL + 1)},
        {size_bytes, .when_empty = BH_EMPTY_FAIL},
    };
    size_t choice = op->slot % (ARRAY_COUNT(options) + 1);
    const struct bh_pool_options *chosen = choice < ARRAY_COUNT(options) ? &options[choice] : NULL;
    return op->count & 128 ? bh_pool_set_create(shadow.heap, chosen, 1) != NULL
                           : bh_pool_create(shadow.heap, chosen) != NULL;
}

static bool create_wrong_set(const struct fuzz_op *op) {
    const struct bh_pool_options pairs[][2] = {
        {{.size_bytes = 9}, {.size_bytes = 16}},
        {{.size_bytes = 8}, {16, .thread_count = 1}},
        {{.size_bytes = 8}, {16, .single_threaded = true}},
        {{.size_bytes = 8}, {16, .checked = true}},
    };
    const size_t counts[4] = {2, 2, 0, BH_POOL_SET_MAX_COUNT + 1};
    return bh_pool_set_create(shadow.heap, pairs[op->slot % ARRAY_COUNT(pairs)], counts[op->count % 4]);
}

/* These give ENOMEM. */
static bool ask_too_much(const struct fuzz_op *op) {
    size_t size_bytes = SIZE_MAX - op->count;
    bh_region *region = bh_region_create(shadow.heap, NULL);
    if (!region)
        return false;
    bool is_given;
    switch (op->slot % 6) {
    case 0:
        is_given = bh_heap_good_size(model_heap, size_bytes);
        break;
    case 1:
        is_given = bh_pages_alloc_exact(model_heap, size_bytes);
        break;
    case 2:
        is_given = bh_region_alloc(region, size_bytes);
        break;
    case 3:
        is_given = bh_region_calloc(region, size_bytes / 2, 3);
        break;
    case 4:
        is_given = bh_region_aligned_alloc(region, PAGE_BYTES, size_bytes);
        break;
    default:
        is_given = bh_pool_create(shadow.heap,
                                  &(struct bh_pool_options){KIB, .count = size_bytes >> op->scale % 20});
    }
    bh_region_destroy(region);
    return is_given;
}

static bool call_wrongly(const struct fuzz_op *op) {
    static struct bh_stats stats;
    switch (op->slot % 8) {
    case 0:
        return bh_heap_set_limit(model_heap, 1 + op->count) == 0;
    case 1:
        return bh_heap_walk(model_heap, NULL, NULL);
    case 2:
        return bh_pages_alloc(model_heap, BH_ORDER_COUNT + op->count);
    case 3:
        return bh_pages_alloc_exact(model_heap, 0);
    case 4:
        return bh_configure(NULL) == 0;
    case 5:
        return bh_stats_format(NULL, 0, &stats, 1, (enum bh_stats_format)(BH_STATS_PROMETHEUS + 1));
    case 6:
        return bh_stats_write(-1, &stats, 1, (enum bh_stats_format)(BH_STATS_PROMETHEUS + 1)) == 0;
    default:
        return bh_profile_write(-1, (enum bh_profile_time)(BH_PROFILE_PEAK + 1)) == 0;
    }
}

void run_wrong_call(void *unused, const struct fuzz_op *op) {
    (void)unused;
    static bool (*const calls[])(const struct fuzz_op *) = {
        ask_too_much, create_wrong_heap, create_wrong_pool, create_wrong_set, call_wrongly};
    size_t kind = op->variant % ARRAY_COUNT(calls);
    FUZZ_TRACE("wrong call %u of kind %zu", op->slot, kind);
    errno = 0;
    bool has_succeeded = calls[kind](op);
    FUZZ_CHECK(!has_succeeded && errno == (kind ? EINVAL : ENOMEM), "wrong-call", "errno is %d", errno);
}
