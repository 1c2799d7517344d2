/* What a pool does when the inline paths cannot. */
#include "allocator/pools/pool.h"

#include "allocator/api/debugger.h"
#include "allocator/pools/fronts.h"
#include "allocator/pools/loose.h"
#include "allocator/pools/store.h"
#include "allocator/pools/threads.h"

#include <string.h>

static struct bh_front *own_front(struct pool *pool, const char *call) {
    struct bh_front *front = bh_front_of(pool);
    if (LIKELY(front != closed_front))
        return front;
    size_t slot = pool->is_shared ? threads_own_slot() : 0;
    return !pool->is_checked && (slot || !pool->is_shared) ? fronts_attach(pool, slot, call) : front;
}

static void *take_free(struct pool *pool, size_t index, const char *call) {
    struct bh_front *front = own_front(pool, call);
    void *block = bh_front_pop(front, bh_front_stack(front, index));
    return block ? block : front_refill(pool, front, index, call);
}

static bool borrow(struct pool *pool, size_t index, const char *call) {
    pool_lock(pool);
    bool has_borrowed = store_borrow(pool, index, call);
    if (!has_borrowed) {
        front_flush(pool, bh_front_of(pool), call);
        has_borrowed = store_borrow(pool, index, call);
    }
    pool_unlock(pool);
    return has_borrowed;
}

/* Sets `is_refused` if the class has run out and may only fail. */
static void *attempt_checked(struct pool *pool, size_t index, size_t asked_bytes, bool *is_refused,
                             const char *call) {
    struct pool_class *size_class = &pool->classes[index];
    pool_lock(pool);
    *is_refused = size_class->when_empty == BH_EMPTY_FAIL && size_class->checked_count == size_class->count;
    size_class->checked_count += !*is_refused;
    pool_unlock(pool);
    if (*is_refused)
        return NULL;
    void *block = loose_alloc(pool, index, asked_bytes, call);
    if (!block) {
        pool_lock(pool);
        size_class->checked_count--;
        pool_unlock(pool);
    }
    return block;
}

static void *attempt(struct pool *pool, size_t index, size_t asked_bytes, bool *is_refused,
                     const char *call) {
    if (index == NO_CLASS)
        return loose_alloc(pool, index, asked_bytes, call);
    if (pool->is_checked)
        return attempt_checked(pool, index, asked_bytes, is_refused, call);
    struct pool_class *size_class = &pool->classes[index];
    void *block;
    while (!(block = take_free(pool, index, call))) {
        if (size_class->when_empty == BH_EMPTY_USE_HEAP)
            return loose_alloc(pool, index, asked_bytes, call);
        *is_refused = size_class->when_empty == BH_EMPTY_FAIL;
        if (*is_refused)
            return NULL;
        POKE(size_class->is_elastic, true);
        if (!store_grow(pool, index, false, call) && !(pool->is_sgi && borrow(pool, index, call)))
            return NULL;
    }
    return block;
}

void *pool_alloc(struct pool *pool, size_t index, size_t asked_bytes, const char *call) {
    if (asked_bytes > PTRDIFF_MAX ||
        (index == NO_CLASS && pool->classes[pool->class_count - 1].when_empty == BH_EMPTY_FAIL))
        return fail_with(ENOMEM);
    for (bool is_trimmed = false, is_refused = false, is_last_try = false;;) {
        void *block = attempt(pool, index, asked_bytes, &is_refused, call);
        if (LIKELY(block))
            return block;
        if (is_refused)
            return fail_with(ENOMEM);
        if (is_last_try)
            break;
        if (!is_trimmed) {
            front_shrink(pool, bh_front_of(pool), call);
            store_trim(pool, false, call);
        }
        is_last_try = !source_relieve(pool->head.heap, &is_trimmed, asked_bytes, call);
        if (is_last_try && store_trim(pool, true, call))
            source_relieve(pool->head.heap, &is_trimmed, asked_bytes, call);
    }
    source_count_failure(pool->head.heap);
    return fail_with(ENOMEM);
}

/* The class of a live block in a chunk, or NO_CLASS if it is in none. */
static size_t find_class_slowly(struct pool *pool, const void *block, size_t sgi_index, enum mistake if_freed,
                                const char *call) {
    pool_lock(pool);
    const struct range *chunk = store_require_live(pool, block, sgi_index, if_freed, call);
    size_t index = !chunk ? NO_CLASS : pool->is_sgi ? sgi_index : chunk->class_index;
    front_update(pool, bh_front_of(pool));
    pool_unlock(pool);
    return index;
}

void pool_free(struct pool *pool, void *block, size_t sgi_bytes, const char *call) {
    if (!block)
        return;
    struct bh_front *front = own_front(pool, call);
    size_t sgi_index = sgi_index_of(sgi_bytes), index = front_find_class(pool, front, block, sgi_index);
    if (index == NO_CLASS && loose_free(pool, block, sgi_bytes, LOOSE_OWN_SHELF, call))
        return;
    if (index == NO_CLASS)
        index = find_class_slowly(pool, block, sgi_index, MISTAKE_DOUBLE_FREE, call);
    if (index != NO_CLASS)
        front_push(pool, front, index, block, call);
    else if (!loose_free(pool, block, sgi_bytes, LOOSE_ALL_SHELVES, call))
        pool_report_stranger(pool, MISTAKE_DOUBLE_FREE, call, block);
}

/* Moves the end of what a debugger allows, within one class. */
static void *keep_block(struct pool *pool, char *block, size_t old_bytes, size_t new_bytes) {
    if (pool->is_checked && source_is_watched(pool->head.heap)) {
        debugger_allow(block + old_bytes, excess(new_bytes, old_bytes));
        debugger_forbid(block + new_bytes, round_up(new_bytes, STEP_BYTES) - new_bytes);
    }
    return block;
}

void *pool_realloc_sgi(struct pool *pool, void *block, size_t old_bytes, size_t new_bytes, const char *call) {
    size_t old_index = sgi_index_of(old_bytes), new_index = sgi_index_of(new_bytes);
    if (!block)
        return pool_alloc(pool, new_index, new_bytes, call);
    if (!new_bytes) {
        pool_free(pool, block, old_bytes, call);
        return NULL;
    }
    void *moved = NULL;
    if (front_find_class(pool, bh_front_of(pool), block, old_index) == NO_CLASS &&
        !loose_resize(pool, block, old_bytes, new_bytes, &moved, call) &&
        find_class_slowly(pool, block, old_index, MISTAKE_USE_AFTER_FREE, call) == NO_CLASS)
        pool_report_stranger(pool, MISTAKE_USE_AFTER_FREE, call, block);
    if (moved)
        return moved;
    if (new_index == old_index && new_index != NO_CLASS)
        return keep_block(pool, block, old_bytes, new_bytes);
    moved = pool_alloc(pool, new_index, new_bytes, call);
    if (moved) {
        memcpy(moved, block, min_size(old_bytes, new_bytes));
        pool_free(pool, block, old_bytes, call);
    }
    return moved;
}

bool pool_trim(struct pool *pool, const char *call) {
    front_shrink(pool, bh_front_of(pool), call);
    return store_trim(pool, true, call);
}

size_t pool_held_bytes(struct pool *pool) {
    size_t held_bytes = 0;
    FOR_EACH_SHELF(pool) {
        shelf_lock(pool, shelf);
        held_bytes += shelf->held_bytes;
        shelf_unlock(pool, shelf);
    }
    return held_bytes;
}

const char *pool_check(struct pool *pool) {
    FOR_EACH_SHELF(pool) {
        CHECK_PART(shelf_check(pool, shelf));
    }
    pool_lock(pool);
    const char *broken = store_check(pool);
    if (!broken)
        broken = front_check(pool, bh_front_of(pool));
    pool_unlock(pool);
    return broken;
}
