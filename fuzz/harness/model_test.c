/* The model must pass a sound allocator, and name each fault that is put into it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "fuzz/harness/model_ops.h"
#include "tests/support/test.h"

enum fault {
    NO_FAULT,
    OVERLAP,
    MISALIGNED,
    ALIGNMENT_IGNORED,
    USABLE_SIZE_SHORT,
    WASTEFUL,
    DIRTY_TAIL,
    DIRTY_PAGE,
    GROWING_COPY_SHORT,
    SHRINKING_COPY_SHORT,
    LIVE_PAGE_PURGED,
    FAILED_REALLOC_SCRIBBLES,
    FREE_SETS_ERRNO,
    FAILURE_WITHOUT_ERRNO,
    NEEDLESS_FAILURE,
    PRODUCT_WRAPS,
    ODD_ALIGNMENT_ACCEPTED,
};

enum { POOL_BYTES = 1 << 30, PAGE_BYTES = 4096, BIG_BYTES = 100000 };

/* A bump allocator that keeps each block's usable size in the word before it. */
static enum fault fault;
static unsigned differences;
static unsigned char *next_byte;

static size_t usable_size(void *unused, void *block) {
    (void)unused;
    size_t size;
    memcpy(&size, (char *)block - sizeof size, sizeof size);
    return size;
}

static void *place(size_t alignment, size_t size) {
    if (size > POOL_BYTES || (fault == NEEDLESS_FAILURE && size == PAGE_BYTES)) {
        errno = fault == FAILURE_WITHOUT_ERRNO ? errno : ENOMEM;
        return NULL;
    }
    unsigned char *block = next_byte + sizeof size;
    block += -(uintptr_t)block % alignment + (fault == MISALIGNED && size >= 16 ? 8 : 0);
    static unsigned char *last_block;
    if (fault == OVERLAP && last_block != NULL && size == usable_size(NULL, last_block)) {
        return last_block;
    }
    last_block = block;
    next_byte = block + size + 1;
    size_t usable = size - (fault == USABLE_SIZE_SHORT && size > 0);
    if (fault == WASTEFUL) {
        usable += size / 4;
        next_byte += size / 4;
    }
    memcpy(block - sizeof usable, &usable, sizeof usable);
    return block;
}

static void *bump_malloc(void *unused, size_t size) {
    (void)unused;
    return place(16, size);
}

static void *bump_aligned_alloc(void *unused, size_t alignment, size_t size) {
    (void)unused;
    if (__builtin_popcountll(alignment) != 1) {
        errno = EINVAL;
        return fault == ODD_ALIGNMENT_ACCEPTED ? place(16, size) : NULL;
    }
    return place(alignment < 16 || (fault == ALIGNMENT_IGNORED && size > 0) ? 16 : alignment, size);
}

static void *bump_calloc(void *unused, size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) && fault != PRODUCT_WRAPS) {
        total = SIZE_MAX;
    }
    unsigned char *block = bump_malloc(unused, total < POOL_BYTES / 64 ? total : SIZE_MAX);
    if (block != NULL && total > BIG_BYTES) {
        unsigned char *late = block + total - PAGE_BYTES;
        block[total - 1] = fault == DIRTY_TAIL;
        *(late - (uintptr_t)late % PAGE_BYTES) = fault == DIRTY_PAGE;
    }
    return block;
}

static void bump_free(void *unused, void *block) {
    (void)unused;
    (void)block;
    errno = fault == FREE_SETS_ERRNO ? EINVAL : errno;
}

static void *bump_realloc(void *unused, void *old, size_t size) {
    if (old == NULL) {
        return bump_malloc(unused, size);
    }
    size_t old_size = usable_size(unused, old);
    unsigned char *block = size == 0 ? NULL : bump_malloc(unused, size);
    if (block == NULL) {
        memset(old, 0, fault == FAILED_REALLOC_SCRIBBLES ? old_size : 0);
    } else if (size < old_size) {
        memcpy(block, old, size - (fault == SHRINKING_COPY_SHORT && size > 1000));
    } else {
        memcpy(block, old, old_size - (fault == GROWING_COPY_SHORT && old_size > BIG_BYTES));
        if (fault == LIVE_PAGE_PURGED && old_size > BIG_BYTES) {
            memset(block + PAGE_BYTES, 0, old_size - 2 * PAGE_BYTES);
        }
    }
    return block;
}

static void run_random_operations(void *unused) {
    (void)unused;
    static struct model model;
    next_byte =
        mmap(NULL, POOL_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    const struct model_allocator allocator = {
        .malloc = bump_malloc,
        .free = bump_free,
        .usable_size = usable_size,
        .calloc = bump_calloc,
        .realloc = bump_realloc,
        .aligned_alloc = bump_aligned_alloc,
        .max_size_bytes = 1 << 18,
        .max_alignment_bytes = 1 << 12,
        .max_live_bytes = 4 << 20,
        .differences = differences,
    };
    unsigned seed = 1;
    for (int input = 0; input < 100; input++) {
        model_init(&model, &allocator);
        for (int step = 0; step < 30; step++) {
            struct fuzz_op op;
            for (size_t i = 0; i < sizeof op; i++) {
                ((uint8_t *)&op)[i] = (uint8_t)rand_r(&seed);
            }
            op.count %= 32;
            model_step(&model, &op);
        }
        model_free_all(&model);
    }
    if (model.live.count != 0 || model.live.total_bytes != 0 || model.requested_bytes != 0) {
        _Exit(1);
    }
}

TEST(a_sound_allocator_passes) {
    fault = NO_FAULT;
    CU_ASSERT_EQUAL(run_in_child(run_random_operations, NULL).exit_code, 0);
}

TEST(each_fault_is_named) {
    static const char *const findings[] = {
        [OVERLAP] = "overlap in ",
        [MISALIGNED] = "misaligned in ",
        [ALIGNMENT_IGNORED] = "misaligned in aligned",
        [USABLE_SIZE_SHORT] = "usable-size in ",
        [WASTEFUL] = "waste in ",
        [DIRTY_TAIL] = "not-zeroed in ",
        [DIRTY_PAGE] = "not-zeroed in ",
        [GROWING_COPY_SHORT] = "contents-changed in realloc",
        [SHRINKING_COPY_SHORT] = "contents-changed in realloc",
        [LIVE_PAGE_PURGED] = "contents-changed in realloc",
        [FAILED_REALLOC_SCRIBBLES] = "contents-changed in impossible-size",
        [FREE_SETS_ERRNO] = "errno-kept in free",
        [FAILURE_WITHOUT_ERRNO] = "errno-on-failure in impossible-size",
        [NEEDLESS_FAILURE] = "needless-failure in ",
        [PRODUCT_WRAPS] = "impossible-success in impossible-size",
        [ODD_ALIGNMENT_ACCEPTED] = "aligned-alloc-einval in odd-alignment",
    };
    for (fault = OVERLAP; fault <= ODD_ALIGNMENT_ACCEPTED; fault++) {
        CU_ASSERT(aborts_with(run_random_operations, NULL, findings[fault]));
    }
}

TEST(a_named_difference_is_excused_and_no_other) {
    differences = differences_parse(" Waste, zero-size");
    fault = WASTEFUL;
    CU_ASSERT_EQUAL(run_in_child(run_random_operations, NULL).exit_code, 0);
    fault = FREE_SETS_ERRNO;
    CU_ASSERT(aborts_with(run_random_operations, NULL, "errno-kept"));
    differences = 0;
}

TEST(the_live_set_answers_to_the_byte) {
    static struct live_set set;
    live_set_add(&set, 200, 50);
    live_set_add(&set, 100, 100);
    CU_ASSERT_PTR_NULL(live_set_find(&set, 0, 100));
    CU_ASSERT_PTR_NULL(live_set_find(&set, 250, 1000));
    CU_ASSERT_PTR_NULL(live_set_find(&set, 150, 0));
    CU_ASSERT_PTR_EQUAL(live_set_find(&set, 0, 101), &set.ranges[0]);
    CU_ASSERT_PTR_EQUAL(live_set_find(&set, 249, 1), &set.ranges[1]);
    live_set_remove(&set, 100);
    CU_ASSERT_PTR_NULL(live_set_find(&set, 0, 200));
    CU_ASSERT_EQUAL(set.total_bytes, 50);
}
