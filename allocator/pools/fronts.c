#include "allocator/pools/fronts.h"

#include "allocator/pools/store.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "bh_front_may_be_free() reads a word's top bytes");

enum {
    FIRST_STACK_COUNT = 16,
    /* Blocks moved under the lock at a time. A stack may grow to two batches without earning it. */
    BATCH_MAX_COUNT = 256,
    /* A table is at most half full, so few chunks lie deeper. */
    UNLOCKED_PROBE_COUNT = 6,
};

static void *no_blocks[1];
static const uintptr_t no_chunks[1] = {VACANT_WORD};

#define EMPTY_STACK                                                                                          \
    { .top = no_blocks + 1, .end = no_blocks + 1, .bottom = no_blocks + 1 }

static struct {
    struct bh_front front;
    struct bh_stack stacks[CLASS_MAX_COUNT];
} closed = {{.chunks = no_chunks}, {[0 ... CLASS_MAX_COUNT - 1] = EMPTY_STACK}};

struct bh_front *const closed_front = &closed.front;

static size_t capacity_of(const struct bh_stack *stack) {
    return stack->end - stack->bottom;
}

static void give_array(struct pool *pool, void **bottom, const char *call) {
    if (bottom != no_blocks + 1)
        source_give(pool->head.heap, bottom - 1, call);
}

/* `count` is no less than what the stack holds. False if memory is short. */
static bool resize(struct pool *pool, struct bh_stack *stack, size_t count, const char *call) {
    void **array = no_blocks, **old_bottom = stack->bottom;
    size_t size_bytes = (count + 1) * sizeof *array;
    if (count) {
        if (!(array = source_take(pool->head.heap, size_bytes, MIN_ALIGNMENT, call)))
            return false;
        memcpy(memset(array, 0, size_bytes), old_bottom - 1, (stack->top - old_bottom + 1) * sizeof *array);
    }
    pool_lock(pool);
    stack->top = array + 1 + (stack->top - old_bottom);
    stack->bottom = array + 1;
    stack->end = array + 1 + count;
    stack->refilled_count = 0;
    pool_unlock(pool);
    give_array(pool, old_bottom, call);
    return true;
}

static bool grow(struct pool *pool, struct bh_front *front, size_t index, const char *call) {
    const struct pool_class *size_class = &pool->classes[index];
    struct bh_stack *stack = bh_front_stack(front, index);
    size_t capacity = capacity_of(stack);
    return front != closed_front && capacity < size_class->max_stack_count && PEEK(size_class->is_elastic) &&
           resize(pool, stack,
                  min_size(max_size(2 * capacity + 1, FIRST_STACK_COUNT - 1), size_class->max_stack_count),
                  call);
}

static void destroy(struct pool *pool, struct bh_front *front, const char *call) {
    for (size_t index = 0; index < pool->class_count; index++)
        give_array(pool, bh_front_stack(front, index)->bottom, call);
    source_give(pool->head.heap, front, call);
}

static void park(struct pool *pool, struct bh_front *front) REQUIRES(pool->lock) {
    front->next_spare = pool->spare_fronts;
    pool->spare_fronts = front;
}

bool fronts_add_spare(struct pool *pool, bool is_reserved, const char *call) {
    /* Whole cache lines, so that no two threads write to one. */
    size_t size_bytes = round_up(sizeof(struct bh_front) + pool->class_count * sizeof(struct bh_stack), 128);
    struct bh_front *front = source_take(pool->head.heap, size_bytes, 128, call);
    if (!front)
        return false;
    *front = (struct bh_front){pool->secret, no_chunks, .secret_top = pool->secret >> 48};
    bool is_whole = true;
    for (size_t index = 0; index < pool->class_count; index++) {
        const struct pool_class *size_class = &pool->classes[index];
        struct bh_stack *stack = bh_front_stack(front, index);
        *stack = (struct bh_stack)EMPTY_STACK;
        stack->multiplier = size_class->multiplier;
        stack->bound = size_class->bound;
        if (is_reserved)
            is_whole = is_whole && resize(pool, stack, size_class->reserved_stack_count, call);
    }
    if (!is_whole) {
        destroy(pool, front, call);
        return false;
    }
    pool_lock(pool);
    park(pool, front);
    pool_unlock(pool);
    return true;
}

static bool adopt_spare(struct pool *pool, size_t slot) {
    pool_lock(pool);
    struct bh_front *front = pool->spare_fronts;
    if (front) {
        pool->spare_fronts = front->next_spare;
        pool->owned_front_count++;
        front_update(pool, front);
        for (size_t i = 0; i < BH_THREAD_SLOT_COUNT; i++)
            if (i == slot || !pool->is_shared)
                pool->head.fronts[i] = front;
    }
    pool_unlock(pool);
    return front;
}

struct bh_front *fronts_attach(struct pool *pool, size_t slot, const char *call) {
    bool may_allocate = false;
    for (size_t index = 0; index < pool->class_count; index++)
        may_allocate |= PEEK(pool->classes[index].is_elastic);
    if (!adopt_spare(pool, slot) && may_allocate && fronts_add_spare(pool, false, call))
        adopt_spare(pool, slot);
    return pool->head.fronts[slot];
}

static bool is_stacked(const struct pool *pool, const void *block) {
    return ((const struct short_block *)block)->word == free_block_key(block, pool->secret);
}

static void flush(struct pool *pool, struct bh_stack *stack, size_t index, size_t count, const char *call)
    REQUIRES(pool->lock) {
    for (; count && stack->top != stack->bottom; count--) {
        void *block = *--stack->top;
        if (LIKELY(is_stacked(pool, block)))
            store_give(pool, index, block);
        else if (call)
            pool_report(pool, MISTAKE_WRITE_AFTER_FREE, call, block, pool->classes[index].size_bytes);
    }
}

void front_flush(struct pool *pool, struct bh_front *front, const char *call) {
    for (size_t index = 0; index < pool->class_count; index++)
        flush(pool, bh_front_stack(front, index), index, SIZE_MAX, call);
}

void front_shrink(struct pool *pool, struct bh_front *front, const char *call) {
    pool_lock(pool);
    front_flush(pool, front, call);
    pool_unlock(pool);
    for (size_t index = 0; index < pool->class_count; index++)
        if (!pool->classes[index].count && capacity_of(bh_front_stack(front, index)))
            resize(pool, bh_front_stack(front, index), 0, call);
}

void fronts_detach(struct pool *pool, size_t slot, const char *call) {
    struct bh_front *front = pool->head.fronts[slot];
    if (front == closed_front)
        return;
    front_flush(pool, front, call);
    park(pool, front);
    pool->head.fronts[slot] = closed_front;
    pool->owned_front_count--;
}

void fronts_destroy(struct pool *pool, const char *call) {
    for (size_t slot = 0; slot < (pool->is_shared ? BH_THREAD_SLOT_COUNT : 1); slot++)
        if (pool->head.fronts[slot] != closed_front)
            destroy(pool, pool->head.fronts[slot], call);
    for (struct bh_front *front = pool->spare_fronts, *next; front; front = next) {
        next = front->next_spare;
        destroy(pool, front, call);
    }
}

void front_update(const struct pool *pool, struct bh_front *front) {
    if (front == closed_front || !pool->chunks.table)
        return;
    front->chunks = (const uintptr_t *)range_words(pool->chunks.table);
    front->chunk_mask = pool->chunks.table->capacity - 1;
    front->chunk_shift = pool->chunks.shift;
}

/* How many more blocks a class may hand out. While no other thread can be hiding any, a count is exact. */
static size_t allowed_count(const struct pool *pool, const struct bh_front *front, size_t index)
    REQUIRES(pool->lock) {
    const struct pool_class *size_class = &pool->classes[index];
    if (size_class->when_empty == BH_EMPTY_GROW || pool->owned_front_count > (front != closed_front))
        return SIZE_MAX;
    return excess(size_class->count, size_class->reserved_count - size_class->listed_count);
}

void *front_refill(struct pool *pool, struct bh_front *front, size_t index, const char *call) {
    struct bh_stack *stack = bh_front_stack(front, index);
    void *blocks[BATCH_MAX_COUNT];
    pool_lock(pool);
    if (stack->top != stack->bottom)
        pool_report(pool, MISTAKE_WRITE_AFTER_FREE, call, stack->top[-1], pool->classes[index].size_bytes);
    size_t wanted_count = min_size(1 + capacity_of(stack) / 2, BATCH_MAX_COUNT);
    size_t count =
        store_take(pool, index, blocks, min_size(wanted_count, allowed_count(pool, front, index)), call);
    for (size_t i = count; i > 1; i--)
        *stack->top++ = blocks[i - 1];
    if (front != closed_front)
        stack->refilled_count += count;
    front_update(pool, front);
    pool_unlock(pool);
    if (!count)
        return NULL;
    /* Only now, or a stack could take the last memory from the block that is wanted. */
    if (capacity_of(stack) < BATCH_MAX_COUNT)
        grow(pool, front, index, call);
    short_block_erase(blocks[0]);
    return blocks[0];
}

void front_push(struct pool *pool, struct bh_front *front, size_t index, void *block, const char *call) {
    struct bh_stack *stack = bh_front_stack(front, index);
    size_t capacity = capacity_of(stack), refilled_count = stack->refilled_count;
    /* A thread that only frees earns nothing, and so passes its blocks on. */
    if (stack->top == stack->end && (capacity < BATCH_MAX_COUNT || refilled_count > capacity) &&
        grow(pool, front, index, call))
        stack->refilled_count = refilled_count;
    if (stack->top != stack->end) {
        bh_stack_push(stack, block, pool->secret);
        return;
    }
    pool_lock(pool);
    flush(pool, stack, index, min_size(capacity / 2, BATCH_MAX_COUNT), call);
    store_give(pool, index, block);
    pool_unlock(pool);
}

size_t front_find_class(const struct pool *pool, struct bh_front *front, const void *block,
                        size_t sgi_index) {
    for (size_t probe = 0; probe < UNLOCKED_PROBE_COUNT; probe++) {
        size_t position = range_probe((uintptr_t)block >> front->chunk_shift, probe) & front->chunk_mask;
        uintptr_t word = __atomic_load_n(&front->chunks[position], __ATOMIC_RELAXED);
        size_t class_index = word % CLASS_MAX_COUNT, index = pool->is_sgi ? sgi_index : class_index;
        if (index != NO_CLASS && bh_stack_suits(bh_front_stack(front, index), word - class_index, block))
            return bh_front_may_be_free(front, block) ? NO_CLASS : index;
    }
    return NO_CLASS;
}

const char *front_check(struct pool *pool, struct bh_front *front) {
    for (size_t index = 0; index < pool->class_count; index++) {
        const struct bh_stack *stack = bh_front_stack(front, index);
        CHECK_THAT(stack->bottom <= stack->top && stack->top <= stack->end && !stack->bottom[-1],
                   "pool: a stack is out of its bounds");
        for (void **entry = stack->bottom; entry < stack->top; entry++)
            CHECK_THAT(store_has(pool, index, *entry) && is_stacked(pool, *entry),
                       "pool: a stacked block has been written to");
    }
    return NULL;
}
