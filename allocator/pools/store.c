#include "allocator/pools/store.h"

#include <string.h>

/* A smaller chunk would cost more in its table than it holds. */
#define CHUNK_MIN_BYTES ((size_t)256)
/* Cutting a block writes to it, so memory is cut no further ahead of its use than this. */
#define CUT_MAX_BYTES (64 * KIB)
/* A trim that is not urgent looks at no more than this many blocks for each that was freed. */
enum { TRIM_COST_RATIO = 8 };

static struct uncut *uncut_of(struct pool *pool, size_t index) {
    return &pool->classes[pool->is_sgi ? 0 : index].uncut;
}

static bool fits(const struct pool *pool, size_t index, const struct range *chunk, const void *block) {
    size_t offset = (const char *)block - chunk->start, stride_bytes = pool->classes[index].stride_bytes;
    return offset + stride_bytes <= chunk->size_bytes &&
           (pool->is_sgi ? offset % STEP_BYTES == 0
                         : chunk->class_index == index && offset % stride_bytes == 0);
}

INLINE bool is_in_whole_chunk(const struct pool *pool, size_t index, const void *block) {
    struct range_table *table = pool->store.ranges.table;
    uintptr_t word =
        PEEK(range_words(table)[(uintptr_t)block >> pool->store.ranges.shift & (table->capacity - 1)]);
    const struct pool_class *size_class = &pool->classes[index];
    size_t class_index = pool->is_sgi ? 0 : index;
    return word % CLASS_MAX_COUNT == class_index &&
           ((uintptr_t)block - (word - class_index)) * size_class->multiplier < size_class->bound;
}

bool store_has(const struct pool *pool, size_t index, const void *block) {
    const struct range *chunk = ranges_find(&pool->store.ranges, block);
    return chunk && fits(pool, index, chunk, block);
}

INLINE bool is_intact(const struct pool *pool, size_t index, const void *block) REQUIRES(pool->store.lock) {
    const void *next = short_block_link(block, pool->secret);
    return short_block_is_tagged(block, pool->secret) &&
           (!next || LIKELY(is_in_whole_chunk(pool, index, next)) || store_has(pool, index, next));
}

INLINE void *next_listed(struct pool *pool, size_t index, const void *block, const char *call)
    REQUIRES(pool->store.lock) {
    if (UNLIKELY(!is_intact(pool, index, block)))
        pool_report(pool, MISTAKE_WRITE_AFTER_FREE, call, block, pool->classes[index].size_bytes);
    return short_block_link(block, pool->secret);
}

void store_give(struct pool *pool, size_t index, void *block) {
    struct pool_class *size_class = &pool->classes[index];
    short_block_set_link(block, size_class->list, pool->secret);
    size_class->list = block;
    size_class->listed_count++;
    pool->listed_since_trim_count++;
}

void store_give_stacked(struct pool *pool, size_t index, void *block, const char *call) {
    if (LIKELY(is_tagged_for_stack(pool, block)))
        store_give(pool, index, block);
    else if (call)
        pool_report(pool, MISTAKE_WRITE_AFTER_FREE, call, block, pool->classes[index].size_bytes);
}

static void list_pile(struct pool *pool, size_t index, const char *call) REQUIRES(pool->store.lock) {
    for (struct pile *pile = &pool->classes[index].pile; pile->count;)
        store_give_stacked(pool, index, pile->blocks[--pile->count], call);
}

bool store_pile_up(struct pool *pool, size_t index, void *const *blocks, size_t count) {
    struct pile *pile = &pool->classes[index].pile;
    if (count > pile->capacity - pile->count)
        return false;
    memcpy(pile->blocks + pile->count, blocks, count * sizeof *blocks);
    pile->count += count;
    return true;
}

bool store_resize_pile(struct pool *pool, size_t index, size_t capacity, const char *call) {
    struct pile *pile = &pool->classes[index].pile;
    size_t size_bytes = capacity * sizeof *pile->blocks;
    void **blocks = capacity ? source_take(pool->head.heap, size_bytes, MIN_ALIGNMENT, call) : NULL;
    if (capacity && !blocks)
        return false;
    if (blocks)
        memset(blocks, 0, size_bytes);
    pool_lock(pool);
    void **unused = blocks;
    if (!capacity || capacity > pile->capacity) {
        if (!capacity)
            list_pile(pool, index, call);
        else if (pile->count)
            memcpy(blocks, pile->blocks, pile->count * sizeof *blocks);
        unused = pile->blocks;
        *pile = (struct pile){blocks, pile->count, capacity};
    }
    pool_unlock(pool);
    source_give(pool->head.heap, unused, call);
    return true;
}

/* NULL if too little is left. In an SGI pool, what aligning skips is a block of the first class. */
static void *cut(struct pool *pool, size_t index) REQUIRES(pool->store.lock) {
    const struct pool_class *size_class = &pool->classes[index];
    struct uncut *uncut = uncut_of(pool, index);
    size_t skipped_bytes = (uintptr_t)uncut->next & (size_class->alignment - 1);
    if ((size_t)(uncut->end - uncut->next) < skipped_bytes + size_class->stride_bytes)
        return NULL;
    if (skipped_bytes)
        store_give(pool, 0, uncut->next);
    uncut->next += skipped_bytes + size_class->stride_bytes;
    return uncut->next - size_class->stride_bytes;
}

/* Lists all that is uncut. In an SGI pool the leftover goes to the largest class that it can. */
static void list_uncut(struct pool *pool, size_t index) REQUIRES(pool->store.lock) {
    do
        for (void *block; (block = cut(pool, index));)
            store_give(pool, index, block);
    while (pool->is_sgi && index--);
}

static size_t turned_over(void **blocks, size_t count) {
    for (size_t i = 0; i < count / 2; i++) {
        void *block = blocks[i];
        blocks[i] = blocks[count - 1 - i];
        blocks[count - 1 - i] = block;
    }
    return count;
}

size_t store_take(struct pool *pool, size_t index, void **blocks, size_t wanted_count, const char *call) {
    struct pool_class *size_class = &pool->classes[index];
    struct pile *pile = &size_class->pile;
    size_t count = min_size(wanted_count, pile->count);
    if (count) {
        memcpy(blocks, pile->blocks + (pile->count -= count), count * sizeof *blocks);
        return count;
    }
    for (; count < wanted_count && size_class->list; count++) {
        blocks[count] = size_class->list;
        size_class->list = next_listed(pool, index, blocks[count], call);
        short_block_set_link(blocks[count], NULL, pool->secret);
    }
    size_class->listed_count -= count;
    if (count || size_class->when_empty != BH_EMPTY_GROW)
        return turned_over(blocks, count);
    wanted_count = min_size(wanted_count, 1 + CUT_MAX_BYTES / size_class->stride_bytes);
    for (; count < wanted_count && (blocks[count] = cut(pool, index)); count++)
        short_block_set_link(blocks[count], NULL, pool->secret);
    return turned_over(blocks, count);
}

bool store_borrow(struct pool *pool, size_t index, const char *call) {
    for (size_t larger = index + 1; larger < pool->class_count; larger++)
        if (pool->classes[larger].list || pool->classes[larger].pile.count) {
            void *block;
            store_take(pool, larger, &block, 1, call);
            list_uncut(pool, index);
            *uncut_of(pool, index) =
                (struct uncut){block, (char *)block + pool->classes[larger].stride_bytes};
            return true;
        }
    return false;
}

static struct range take_chunk(const struct pool *pool, size_t index, const char *call) {
    const struct pool_class *size_class = &pool->classes[index];
    size_t size_bytes = size_class->chunk_bytes,
           unit_bytes = pool->is_sgi ? MIN_ALIGNMENT : size_class->stride_bytes;
    size_t alignment = max_size(bit_of(pool->store.ranges.shift), size_class->alignment);
    size_t lead_bytes = size_class->lead_bytes;
    uint8_t class_index = pool->is_sgi ? 0 : index;
    char *start = source_take(pool->head.heap, lead_bytes + size_bytes, alignment, call);
    if (start)
        return (struct range){start + lead_bytes, size_bytes, .class_index = class_index,
                              .lead_shift = floor_log2(lead_bytes | 1)};
    for (size_t try_bytes = size_bytes / 4; !start; try_bytes /= 4) {
        size_bytes = max_size(try_bytes / unit_bytes * unit_bytes,
                              pool->is_sgi ? round_up(size_class->stride_bytes, unit_bytes) : unit_bytes);
        start = source_take(pool->head.heap, size_bytes, size_class->alignment, call);
        if (try_bytes <= max_size(CHUNK_MIN_BYTES, size_class->stride_bytes))
            break;
    }
    return (struct range){start, size_bytes, .class_index = class_index};
}

bool store_grow(struct pool *pool, size_t index, bool is_reserved, const char *call) {
    /* The entry first, since the chunk may take the last of the memory. */
    bool has_room = shelf_lock_with_room(pool, &pool->store, call);
    pool_unlock(pool);
    if (!has_room)
        return false;
    struct range chunk = take_chunk(pool, index, call);
    chunk.is_reserved = is_reserved;
    pool_lock(pool);
    if (chunk.start) {
        bool is_whole = chunk.size_bytes == pool->classes[index].chunk_bytes;
        shelf_put(&pool->store, chunk, is_whole ? (uintptr_t)chunk.start + chunk.class_index : VACANT_WORD);
        list_uncut(pool, index);
        *uncut_of(pool, index) = (struct uncut){chunk.start, chunk.start + chunk.size_bytes};
    } else {
        pool->store.ranges.count--;
    }
    pool_unlock(pool);
    return chunk.start;
}

bool store_reserve(struct pool *pool, size_t index, const char *call) UNCHECKED_LOCKING {
    struct pool_class *size_class = &pool->classes[index];
    bool is_trimmed = false;
    while (pool->is_shared && size_class->reserved_stack_count &&
           !store_resize_pile(pool, index, size_class->reserved_count, call))
        if (!source_relieve(pool->head.heap, &is_trimmed, size_class->reserved_count * sizeof(void *), call))
            return false;
    /* Appended, so that blocks come out in address order. */
    for (void *last = NULL; size_class->listed_count < size_class->reserved_count;) {
        void *block = cut(pool, index);
        if (!block) {
            if (!store_grow(pool, index, true, call) &&
                !source_relieve(pool->head.heap, &is_trimmed, size_class->stride_bytes, call))
                return false;
            continue;
        }
        short_block_set_link(memset(block, 0, size_class->stride_bytes), NULL, pool->secret);
        if (last)
            short_block_set_link(last, block, pool->secret);
        else
            size_class->list = block;
        last = block;
        size_class->listed_count++;
    }
    return true;
}

/* A live block's contents look like a link only by a chance that this makes as small as guessing the secret.
 */
static bool is_free(struct pool *pool, const void *block, const char *call) REQUIRES(pool->store.lock) {
    if (!short_block_is_tagged(block, pool->secret))
        return false;
    const void *next = short_block_link(block, pool->secret);
    if (!next)
        return true;
    if (ranges_find(&pool->store.ranges, next))
        for (size_t index = 0; index < pool->class_count; index++)
            for (void *listed = pool->classes[index].list; listed;
                 listed = next_listed(pool, index, listed, call))
                if (listed == block)
                    return true;
    return false;
}

const struct range *store_require_live(struct pool *pool, const void *block, size_t sgi_index,
                                       enum mistake if_freed, const char *call) {
    const struct range *chunk = ranges_find(&pool->store.ranges, block);
    if (!chunk)
        return NULL;
    size_t index = pool->is_sgi ? sgi_index : chunk->class_index;
    size_t size_bytes = pool->is_sgi ? 0 : pool->classes[index].size_bytes;
    if (index == NO_CLASS)
        pool_report(pool, MISTAKE_WRONG_SIZE, call, block, size_bytes);
    if (!fits(pool, index, chunk, block))
        pool_report(pool, MISTAKE_INTERIOR_POINTER, call, block, size_bytes);
    if (is_free(pool, block, call))
        pool_report(pool, if_freed, call, block, size_bytes);
    return chunk;
}

static bool is_empty(const struct range *chunk) {
    return chunk->free_bytes == chunk->size_bytes && !chunk->is_reserved;
}

static void sum_free_bytes(struct pool *pool, size_t index, const char *call) REQUIRES(pool->store.lock) {
    const struct pool_class *size_class = &pool->classes[index];
    for (void *block = size_class->list; block; block = next_listed(pool, index, block, call))
        ranges_find(&pool->store.ranges, block)->free_bytes += size_class->stride_bytes;
    if (size_class->uncut.next != size_class->uncut.end)
        ranges_find(&pool->store.ranges, size_class->uncut.next)->free_bytes +=
            size_class->uncut.end - size_class->uncut.next;
}

static void forget_empty_chunks(struct pool *pool, size_t index) REQUIRES(pool->store.lock) {
    struct pool_class *size_class = &pool->classes[index];
    void *block = size_class->list;
    size_class->list = NULL;
    size_class->listed_count = 0;
    for (void *next; block; block = next) {
        next = short_block_link(block, pool->secret);
        if (!is_empty(ranges_find(&pool->store.ranges, block)))
            store_give(pool, index, block);
    }
    if (size_class->uncut.next != size_class->uncut.end &&
        is_empty(ranges_find(&pool->store.ranges, size_class->uncut.next)))
        size_class->uncut = (struct uncut){0};
}

/* Gives a list of them. */
static void *remove_empty_chunks(struct pool *pool, const char *call) REQUIRES(pool->store.lock) {
    for (size_t index = 0; index < pool->class_count; index++)
        if (PEEK(pool->classes[index].is_elastic))
            sum_free_bytes(pool, index, call);
    for (size_t index = 0; index < pool->class_count; index++)
        if (PEEK(pool->classes[index].is_elastic))
            forget_empty_chunks(pool, index);
    void *removed = NULL;
    for (size_t position = 0; position < ranges_capacity(&pool->store.ranges); position++) {
        struct range *chunk = ranges_at(&pool->store.ranges, position);
        if (chunk->start && is_empty(chunk)) {
            short_block_set_link(range_heap_block(chunk), removed, pool->secret);
            removed = range_heap_block(chunk);
            pool->store.ranges.count--;
            shelf_take(&pool->store, chunk);
        }
        chunk->free_bytes = 0;
    }
    pool->listed_since_trim_count = 0;
    return removed;
}

bool store_trim(struct pool *pool, bool is_urgent, const char *call) {
    for (size_t index = 0; index < pool->class_count; index++)
        if (!pool->classes[index].count)
            store_resize_pile(pool, index, 0, call);
    pool_lock(pool);
    for (size_t index = 0; index < pool->class_count; index++)
        if (PEEK(pool->classes[index].is_elastic))
            list_pile(pool, index, call);
    size_t cost = pool->store.ranges.count;
    for (size_t index = 0; index < pool->class_count; index++)
        cost += pool->classes[index].listed_count;
    bool is_due = pool->listed_since_trim_count * TRIM_COST_RATIO >= (is_urgent ? 1 : cost);
    void *removed = is_due ? remove_empty_chunks(pool, call) : NULL;
    pool_unlock(pool);
    for (void *chunk = removed, *next; chunk; chunk = next) {
        next = short_block_link(chunk, pool->secret);
        source_give(pool->head.heap, chunk, call);
    }
    return removed;
}

void store_clear(struct pool *pool) {
    for (struct pool_class *size_class = pool->classes; size_class < pool->classes + pool->class_count;
         size_class++) {
        size_class->list = NULL;
        size_class->listed_count = size_class->pile.count = size_class->checked_count = 0;
        size_class->uncut = (struct uncut){0};
    }
}

const char *store_check(struct pool *pool) {
    for (size_t index = 0; index < pool->class_count; index++) {
        const struct pile *pile = &pool->classes[index].pile;
        for (size_t i = 0; i < pile->count; i++)
            CHECK_THAT(store_has(pool, index, pile->blocks[i]) && is_tagged_for_stack(pool, pile->blocks[i]),
                       "pool: a piled block has been written to");
        size_t left_count = pool->classes[index].listed_count;
        for (void *block = pool->classes[index].list; block; block = short_block_link(block, pool->secret)) {
            CHECK_THAT(left_count--, "pool: a list is longer than its count");
            CHECK_THAT(store_has(pool, index, block) && is_intact(pool, index, block),
                       "pool: a listed block has been written to");
        }
        CHECK_THAT(!left_count, "pool: a list is shorter than its count");
    }
    return NULL;
}
