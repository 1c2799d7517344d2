#include "allocator/pools/fronts.h"

#include "allocator/pools/store.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "bh_front_may_be_free() reads a word's top bytes");

enum {
    FIRST_STACK_COUNT = 16,
    /* Blocks moved under the lock at a time. Neighbours in memory then mostly stay with one thread. */
    BATCH_MAX_COUNT = 1024,
    UNEARNED_STACK_COUNT = 256,
    /* A table is at most half full, so few chunks lie deeper. */
    UNLOCKED_PROBE_COUNT = 6,
};

/* What the inline paths need not know of a stack. */
struct stack_notes {
    void **bottom;
    size_t refilled_count;
};

/* The notes lie before it, last class first, and the stacks after. */
struct front {
    struct front *next_spare;
    struct bh_front shown;
};

static uint64_t not_a_block;
static void *no_blocks[1] = {&not_a_block};
static const uintptr_t no_chunks[1] = {VACANT_WORD};

#define NO_BOTTOM (no_blocks + 1)

static struct {
    struct stack_notes notes[CLASS_MAX_COUNT];
    struct front front;
    struct bh_stack stacks[CLASS_MAX_COUNT];
} closed = {{[0 ... CLASS_MAX_COUNT - 1] = {.bottom = NO_BOTTOM}},
            {.shown = {.secret = 1, .chunks = no_chunks}},
            {[0 ... CLASS_MAX_COUNT - 1] = {.top = NO_BOTTOM, .end = NO_BOTTOM}}};

struct bh_front *const closed_front = &closed.front.shown;

static struct front *whole_of(struct bh_front *front) {
    return (struct front *)((char *)front - offsetof(struct front, shown));
}

static struct stack_notes *notes_of(struct bh_front *front, size_t index) {
    return (struct stack_notes *)whole_of(front) - 1 - index;
}

static size_t capacity_of(struct bh_front *front, size_t index) {
    return bh_front_stack(front, index)->end - notes_of(front, index)->bottom;
}

static void give_array(struct pool *pool, void **bottom, const char *call) {
    if (bottom != NO_BOTTOM)
        source_give(pool->head.heap, bottom - 1, call);
}

/* `count` is no less than what the stack holds. False if memory is short. */
static bool resize(struct pool *pool, struct bh_front *front, size_t index, size_t count, const char *call) {
    struct bh_stack *stack = bh_front_stack(front, index);
    void **array = no_blocks, **old_bottom = notes_of(front, index)->bottom;
    size_t size_bytes = (count + 1) * sizeof *array;
    if (count) {
        if (!(array = source_take(pool->head.heap, size_bytes, MIN_ALIGNMENT, call)))
            return false;
        memcpy(memset(array, 0, size_bytes), old_bottom - 1, (stack->top - old_bottom + 1) * sizeof *array);
    }
    pool_lock(pool);
    stack->top = array + 1 + (stack->top - old_bottom);
    notes_of(front, index)->bottom = array + 1;
    stack->end = array + 1 + count;
    pool_unlock(pool);
    give_array(pool, old_bottom, call);
    return true;
}

static bool grow(struct pool *pool, struct bh_front *front, size_t index, const char *call) {
    const struct pool_class *size_class = &pool->classes[index];
    size_t capacity = capacity_of(front, index);
    return front != closed_front && capacity < size_class->max_stack_count && PEEK(size_class->is_elastic) &&
           resize(pool, front, index,
                  min_size(max_size(2 * capacity + 1, FIRST_STACK_COUNT - 1), size_class->max_stack_count),
                  call);
}

static void destroy(struct pool *pool, struct bh_front *front, const char *call) {
    for (size_t index = 0; index < pool->class_count; index++)
        give_array(pool, notes_of(front, index)->bottom, call);
    source_give(pool->head.heap, notes_of(front, pool->class_count - 1), call);
}

static void park(struct pool *pool, struct bh_front *front) REQUIRES(pool->store.lock) {
    whole_of(front)->next_spare = pool->spare_fronts;
    pool->spare_fronts = whole_of(front);
}

bool fronts_add_spare(struct pool *pool, bool is_reserved, const char *call) {
    /* Whole cache lines, so that no two threads write to one. */
    size_t size_bytes = round_up(
        sizeof(struct front) + pool->class_count * (sizeof(struct stack_notes) + sizeof(struct bh_stack)),
        128);
    struct stack_notes *notes = source_take(pool->head.heap, size_bytes, 128, call);
    if (!notes)
        return false;
    struct bh_front *front = &((struct front *)(notes + pool->class_count))->shown;
    *front = (struct bh_front){.secret = pool->secret, .chunks = no_chunks};
    bool is_whole = true;
    for (size_t index = 0; index < pool->class_count; index++) {
        const struct pool_class *size_class = &pool->classes[index];
        *bh_front_stack(front, index) =
            (struct bh_stack){NO_BOTTOM, NO_BOTTOM, size_class->multiplier, size_class->bound};
        *notes_of(front, index) = (struct stack_notes){.bottom = NO_BOTTOM};
        if (is_reserved)
            is_whole = is_whole && resize(pool, front, index, size_class->reserved_stack_count, call);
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
    struct bh_front *front = pool->spare_fronts ? &pool->spare_fronts->shown : NULL;
    if (front) {
        pool->spare_fronts = pool->spare_fronts->next_spare;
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

static void flush(struct pool *pool, struct bh_front *front, size_t index, size_t count, const char *call)
    REQUIRES(pool->store.lock) {
    struct bh_stack *stack = bh_front_stack(front, index);
    for (void **bottom = notes_of(front, index)->bottom; count && stack->top != bottom; count--)
        store_give_stacked(pool, index, *--stack->top, call);
}

void front_flush(struct pool *pool, struct bh_front *front, const char *call) {
    for (size_t index = 0; index < pool->class_count; index++)
        flush(pool, front, index, SIZE_MAX, call);
}

void front_clear(const struct pool *pool, struct bh_front *front) {
    for (size_t index = 0; front != closed_front && index < pool->class_count; index++)
        bh_front_stack(front, index)->top = notes_of(front, index)->bottom;
}

void front_shrink(struct pool *pool, struct bh_front *front, const char *call) {
    pool_lock(pool);
    front_flush(pool, front, call);
    pool_unlock(pool);
    for (size_t index = 0; index < pool->class_count; index++)
        if (!pool->classes[index].count && capacity_of(front, index))
            resize(pool, front, index, 0, call);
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
    for (struct front *front = pool->spare_fronts, *next; front; front = next) {
        next = front->next_spare;
        destroy(pool, &front->shown, call);
    }
}

void front_update(const struct pool *pool, struct bh_front *front) {
    if (front == closed_front || !pool->store.ranges.table)
        return;
    front->chunks = (const uintptr_t *)range_words(pool->store.ranges.table);
    front->chunk_mask = pool->store.ranges.table->capacity - 1;
    front->chunk_shift = pool->store.ranges.shift;
}

/* How many more blocks a class may hand out. While no other thread can be hiding any, a count is exact. */
static size_t allowed_count(const struct pool *pool, const struct bh_front *front, size_t index)
    REQUIRES(pool->store.lock) {
    const struct pool_class *size_class = &pool->classes[index];
    if (size_class->when_empty == BH_EMPTY_GROW || pool->owned_front_count > (front != closed_front))
        return SIZE_MAX;
    return excess(size_class->count,
                  size_class->reserved_count - size_class->listed_count - size_class->pile.count);
}

void *front_refill(struct pool *pool, struct bh_front *front, size_t index, const char *call) {
    struct bh_stack *stack = bh_front_stack(front, index);
    void *only, **blocks = capacity_of(front, index) ? stack->top : &only;
    pool_lock(pool);
    if (stack->top != notes_of(front, index)->bottom)
        pool_report(pool, MISTAKE_WRITE_AFTER_FREE, call, stack->top[-1], pool->classes[index].size_bytes);
    size_t wanted_count = min_size(1 + capacity_of(front, index) / 2, BATCH_MAX_COUNT);
    size_t count =
        store_take(pool, index, blocks, min_size(wanted_count, allowed_count(pool, front, index)), call);
    if (count && !is_tagged_for_stack(pool, blocks[count - 1]))
        pool_report(pool, MISTAKE_WRITE_AFTER_FREE, call, blocks[count - 1], pool->classes[index].size_bytes);
    if (count && front != closed_front) {
        stack->top += count - 1;
        notes_of(front, index)->refilled_count += count;
    }
    front_update(pool, front);
    pool_unlock(pool);
    if (!count)
        return NULL;
    void *block = blocks[count - 1];
    short_block_erase(block);
    /* Only now, or a stack could take the last memory from the block that is wanted. */
    if (capacity_of(front, index) < BATCH_MAX_COUNT)
        grow(pool, front, index, call);
    return block;
}

static void make_room(struct pool *pool, struct bh_front *front, size_t index, const char *call) {
    const struct pool_class *size_class = &pool->classes[index];
    struct bh_stack *stack = bh_front_stack(front, index);
    size_t count = min_size((capacity_of(front, index) + 1) / 2, BATCH_MAX_COUNT);
    pool_lock(pool);
    size_t pile_capacity = size_class->pile.capacity;
    bool is_piled = store_pile_up(pool, index, stack->top - count, count);
    if (is_piled)
        stack->top -= count;
    else
        flush(pool, front, index, count, call);
    pool_unlock(pool);
    if (!is_piled && pool->is_shared && PEEK(size_class->is_elastic))
        store_resize_pile(pool, index, 2 * max_size(pile_capacity, count), call);
}

void front_push(struct pool *pool, struct bh_front *front, size_t index, void *block, const char *call) {
    struct bh_stack *stack = bh_front_stack(front, index);
    size_t capacity = capacity_of(front, index);
    /* A thread that only frees earns nothing, and so passes its blocks on. */
    if (stack->top == stack->end &&
        (capacity < UNEARNED_STACK_COUNT || notes_of(front, index)->refilled_count > capacity))
        grow(pool, front, index, call);
    if (stack->top == stack->end && capacity)
        make_room(pool, front, index, call);
    if (stack->top != stack->end) {
        bh_stack_push(stack, block, pool->secret);
        return;
    }
    pool_lock(pool);
    store_give(pool, index, block);
    pool_unlock(pool);
}

size_t front_find_class(const struct pool *pool, struct bh_front *front, const void *block,
                        size_t sgi_index) {
    if (pool->is_sgi && sgi_index == NO_CLASS)
        return NO_CLASS;
    for (size_t probe = 0; probe < UNLOCKED_PROBE_COUNT; probe++) {
        size_t position = range_probe((uintptr_t)block >> front->chunk_shift, probe) & front->chunk_mask;
        uintptr_t word = __atomic_load_n(&front->chunks[position], __ATOMIC_RELAXED);
        size_t class_index = word % CLASS_MAX_COUNT, index = pool->is_sgi ? sgi_index : class_index;
        if (bh_stack_suits(bh_front_stack(front, index), word - class_index, block))
            return bh_front_may_be_free(front, block) ? NO_CLASS : index;
    }
    return NO_CLASS;
}

const char *front_check(struct pool *pool, struct bh_front *front) {
    for (size_t index = 0; index < pool->class_count; index++) {
        const struct bh_stack *stack = bh_front_stack(front, index);
        CHECK_THAT(notes_of(front, index)->bottom <= stack->top && stack->top <= stack->end &&
                       notes_of(front, index)->bottom[-1] == &not_a_block,
                   "pool: a stack is out of its bounds");
        for (void **entry = notes_of(front, index)->bottom; entry < stack->top; entry++)
            CHECK_THAT(store_has(pool, index, *entry) && is_tagged_for_stack(pool, *entry),
                       "pool: a stacked block has been written to");
    }
    return NULL;
}
