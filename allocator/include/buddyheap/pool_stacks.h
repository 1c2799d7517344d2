/* Private to pools.h: a thread's front of a pool, which is a stack of free blocks for each size.
 *
 * A stack is an array, so a pop does not wait for a link to load. Whatever a push or a pop cannot do,
 * mistakes included, it leaves to the library. These layouts are part of the shared library's ABI.
 *
 * The first word of a free block is the pool's secret, XOR its address, XOR a 48-bit link that is 0 on a
 * stack. It is erased on hand-out.
 */
#ifndef BUDDYHEAP_POOL_STACKS_H
#define BUDDYHEAP_POOL_STACKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BH_INLINE static inline __attribute__((always_inline))
#define BH_LIKELY(condition) __builtin_expect(!!(condition), 1)

#define BH_THREAD_SLOT_COUNT 256
#define BH_ROUTED_MAX_BYTES 4096

struct bh_stack {
    void **top,
        **end; /* Below the bottom lies a word that is no free block, so a pop needs no test for it. */
    /* offset * multiplier < bound just where a block starts at that offset in a chunk. */
    uint64_t multiplier, bound;
};

/* Its stacks follow it. */
struct bh_front {
    uint64_t secret;
    const uintptr_t *chunks; /* By address: where a chunk starts, plus in a set the index of its size. */
    size_t chunk_mask;
    unsigned chunk_shift;
};

/* How every kind of pool begins. */
struct bh_pool_head {
    /* By thread slot. A thread without a front of its own has one whose stacks hold nothing. */
    struct bh_front *fronts[BH_THREAD_SLOT_COUNT];
    struct bh_heap *heap;
    size_t largest_bytes, least_alignment;
    size_t routed_bytes;
    uint8_t routes[BH_ROUTED_MAX_BYTES / 8];
};

/* 0 if the thread has none. */
extern __thread size_t bh_thread_slot __attribute__((visibility("default"), tls_model("initial-exec")));

BH_INLINE const struct bh_pool_head *bh_pool_head_of(const void *pool) {
    return (const struct bh_pool_head *)pool;
}

BH_INLINE struct bh_front *bh_front_of(const void *pool) {
    return bh_pool_head_of(pool)->fronts[bh_thread_slot];
}

BH_INLINE struct bh_stack *bh_front_stack(struct bh_front *front, size_t index) {
    return (struct bh_stack *)(void *)(front + 1) + index;
}

/* The stack of an SGI pool for a size of 1 to 128 bytes, in the form that compiles to the fewest steps. */
BH_INLINE struct bh_stack *bh_front_sized_stack(struct bh_front *front, size_t size_bytes) {
    return (struct bh_stack *)(void *)((char *)(front + 1) +
                                       ((size_bytes - 1) & ~(size_t)7) * (sizeof(struct bh_stack) / 8));
}

/* The chunk that most likely has this block, which is not read. */
BH_INLINE uintptr_t bh_front_chunk(const struct bh_front *front, const void *block) {
    return __atomic_load_n(&front->chunks[(uintptr_t)block >> front->chunk_shift & front->chunk_mask],
                           __ATOMIC_RELAXED);
}

BH_INLINE bool bh_stack_suits(const struct bh_stack *stack, uintptr_t chunk, const void *block) {
    return ((uintptr_t)block - chunk) * stack->multiplier < stack->bound;
}

/* True of every free block, and of one live block in 65,536. */
BH_INLINE bool bh_front_may_be_free(const struct bh_front *front, const void *block) {
    uint16_t top;
    __builtin_memcpy(&top, (const char *)block + 6, sizeof top);
    return top == front->secret >> 48;
}

/* NULL if the stack is empty, or its top block has been written to. */
BH_INLINE void *bh_front_pop(const struct bh_front *front, struct bh_stack *stack) {
    void **top = stack->top, *block = top[-1];
    uint64_t word;
    __builtin_memcpy(&word, block, sizeof word);
    if (!BH_LIKELY((word ^ (uintptr_t)block) == front->secret))
        return NULL;
    stack->top = top - 1;
    __builtin_memset(block, 0, sizeof word);
    if (!block)
        __builtin_unreachable();
    return block;
}

/* The stack has room. Volatile, so that the child of a fork never finds the top above a stale entry. */
BH_INLINE void bh_stack_push(struct bh_stack *stack, void *block, uint64_t secret) {
    void **top = stack->top;
    uint64_t word = secret ^ (uintptr_t)block;
    __builtin_memcpy(block, &word, sizeof word);
    *(void *volatile *)top = block;
    *(void **volatile *)&stack->top = top + 1;
}

/* False if the block is not one of this chunk's, may be free already, or the stack is full. */
BH_INLINE bool bh_front_push(const struct bh_front *front, struct bh_stack *stack, uintptr_t chunk,
                             void *block) {
    if (!BH_LIKELY(bh_stack_suits(stack, chunk, block)) || !BH_LIKELY(!bh_front_may_be_free(front, block)) ||
        !BH_LIKELY(stack->top != stack->end))
        return false;
    bh_stack_push(stack, block, front->secret);
    return true;
}

#ifdef __cplusplus
}
#endif
#endif
