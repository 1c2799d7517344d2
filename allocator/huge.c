#include "allocator/huge.h"

#include <string.h>

/* How long a spare is kept, and how soon after a free a request must come to show that spares pay. */
#define SPARE_LIFE_NS (1000 * MILLISECOND_NS)

void huge_init(struct huge *huge, struct space *space) {
    huge->space = space;
    lock_init(&huge->lock, space->os);
    huge->blocks = huge->inline_blocks;
    huge->capacity = HUGE_INLINE_COUNT;
}

static void unmap(struct huge *huge, struct mapping mapping) {
    space_unmap(huge->space, mapping.start, mapping.size_bytes);
    space_credit(huge->space, mapping.size_bytes);
}

/* Moves the list of blocks to a table of `capacity`: the inline one, or whole pages. */
static bool move_table(struct huge *huge, size_t capacity) REQUIRES(huge->lock) {
    struct space *space = huge->space;
    struct mapping *blocks = capacity == HUGE_INLINE_COUNT
                                 ? huge->inline_blocks
                                 : space_map(space, NULL, capacity * sizeof *blocks, space->os->page_bytes);
    if (!blocks)
        return false;
    memcpy(blocks, huge->blocks, huge->count * sizeof *blocks);
    if (huge->blocks != huge->inline_blocks)
        space_unmap(space, huge->blocks, huge->capacity * sizeof *blocks);
    huge->blocks = blocks;
    huge->capacity = capacity;
    return true;
}

/* How many blocks start at or below `address`. */
static size_t rank_of(struct huge *huge, const void *address) REQUIRES(huge->lock) {
    size_t low = 0, high = huge->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if ((uintptr_t)huge->blocks[middle].start <= (uintptr_t)address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The table must have room. */
static void list_block(struct huge *huge, struct mapping block) REQUIRES(huge->lock) {
    struct mapping *place = huge->blocks + rank_of(huge, block.start);
    memmove(place + 1, place, (size_t)(huge->blocks + huge->count++ - place) * sizeof block);
    *place = block;
    huge->live_bytes += block.size_bytes;
}

/* Gives an empty mapping if no block starts there. */
static struct mapping unlist_block(struct huge *huge, const void *start) REQUIRES(huge->lock) {
    size_t rank = rank_of(huge, start);
    if (!rank || huge->blocks[rank - 1].start != start)
        return (struct mapping){0};
    struct mapping block = huge->blocks[rank - 1];
    memmove(huge->blocks + rank - 1, huge->blocks + rank, (huge->count-- - rank) * sizeof block);
    huge->live_bytes -= block.size_bytes;
    density_judge(&huge->density, huge->space->os);
    return block;
}

static bool remap(struct huge *huge, struct mapping *mapping, size_t size_bytes) {
    size_t added_bytes = excess(size_bytes, mapping->size_bytes);
    if (size_bytes == mapping->size_bytes)
        return true;
    if (!space_charge(huge->space, added_bytes))
        return false;
    char *moved = space_remap(huge->space, mapping->start, mapping->size_bytes, size_bytes);
    space_credit(huge->space, moved ? excess(mapping->size_bytes, size_bytes) : added_bytes);
    if (moved)
        *mapping = (struct mapping){moved, size_bytes};
    return moved;
}

static struct mapping remove_spare(struct huge *huge, size_t slot) REQUIRES(huge->lock) {
    struct mapping spare = huge->spares[slot];
    huge->spares[slot] = (struct mapping){0};
    BUMP(huge->spare_bytes, -spare.size_bytes);
    return spare;
}

static size_t distance(size_t a, size_t b) {
    return excess(a, b) + excess(b, a);
}

/* The spare that is nearest in size, resized. */
static struct mapping reuse_spare(struct huge *huge, size_t size_bytes) REQUIRES(huge->lock) {
    size_t best = NOT_FOUND;
    for (size_t slot = 0; slot < HUGE_SPARE_COUNT; slot++)
        if (huge->spares[slot].start &&
            (best == NOT_FOUND || distance(huge->spares[slot].size_bytes, size_bytes) <
                                      distance(huge->spares[best].size_bytes, size_bytes)))
            best = slot;
    /* A much larger block must not inherit huge pages that it has not earned. */
    if (best == NOT_FOUND || size_bytes / 4 > huge->spares[best].size_bytes)
        return (struct mapping){0};
    struct mapping spare = remove_spare(huge, best);
    if (remap(huge, &spare, size_bytes))
        return spare;
    unmap(huge, spare);
    return (struct mapping){0};
}

/* Puts a block on huge pages if its forerunners have earned that, and otherwise watches how it is used. */
static void choose_page_size(struct huge *huge, struct mapping block, size_t fresh_bytes)
    REQUIRES(huge->lock) {
    struct os *os = huge->space->os;
    if (!space_allows_huge_pages(huge->space) || block.size_bytes < HUGE_PAGE_BYTES)
        return;
    bool wanted = density_spend(&huge->density, os, fresh_bytes);
    os->advise_huge_pages(os, block.start, block.size_bytes, wanted);
    if (!wanted)
        density_watch(&huge->density, block.start + block.size_bytes - fresh_bytes, fresh_bytes);
}

static struct mapping map_block(struct huge *huge, size_t size_bytes, size_t alignment) REQUIRES(huge->lock) {
    if (!space_charge(huge->space, size_bytes))
        return (struct mapping){0};
    struct mapping block = {space_map(huge->space, NULL, size_bytes, alignment), size_bytes};
    if (block.start)
        choose_page_size(huge, block, size_bytes);
    else
        space_credit(huge->space, size_bytes);
    return block;
}

void *huge_take(struct huge *huge, size_t size_bytes, size_t alignment, bool zeroed) {
    struct os *os = huge->space->os;
    size_bytes = round_up(max_size(size_bytes, 1), os->page_bytes);
    struct mapping block = {0};
    lock_acquire(&huge->lock);
    if (huge->count < huge->capacity ||
        move_table(huge, max_size(2 * huge->capacity, os->page_bytes / sizeof block))) {
        bool may_reuse = !zeroed && alignment <= os->page_bytes;
        huge->spares_pay =
            may_reuse && huge->last_give_ns && os->now_ns(os) - huge->last_give_ns < SPARE_LIFE_NS;
        if (may_reuse)
            block = reuse_spare(huge, size_bytes);
        if (!block.start)
            block = map_block(huge, size_bytes, max_size(alignment, os->page_bytes));
        if (block.start)
            list_block(huge, block);
    }
    lock_release(&huge->lock);
    return block.start;
}

static bool keep_spare(struct huge *huge, struct mapping block, size_t limit_bytes) REQUIRES(huge->lock) {
    if (!huge->spares_pay || PEEK(huge->spare_bytes) + block.size_bytes > limit_bytes)
        return false;
    for (size_t slot = 0; slot < HUGE_SPARE_COUNT; slot++)
        if (!huge->spares[slot].start) {
            huge->spares[slot] = block;
            huge->spare_since_ns[slot] = huge->last_give_ns;
            BUMP(huge->spare_bytes, block.size_bytes);
            return true;
        }
    return false;
}

bool huge_give(struct huge *huge, void *block, size_t spare_limit_bytes) {
    lock_acquire(&huge->lock);
    struct mapping mapping = unlist_block(huge, block);
    huge->last_give_ns = huge->space->os->now_ns(huge->space->os);
    bool kept = mapping.start && keep_spare(huge, mapping, spare_limit_bytes);
    if (!huge->count && huge->capacity > HUGE_INLINE_COUNT)
        move_table(huge, HUGE_INLINE_COUNT);
    lock_release(&huge->lock);
    if (mapping.start && !kept)
        unmap(huge, mapping);
    return mapping.start;
}

void *huge_resize(struct huge *huge, void *block, size_t size_bytes) {
    size_bytes = round_up(size_bytes, huge->space->os->page_bytes);
    /* The lock is held throughout, so that no new block is listed at the old address meanwhile. */
    lock_acquire(&huge->lock);
    struct mapping mapping = unlist_block(huge, block);
    size_t added_bytes = excess(size_bytes, mapping.size_bytes);
    bool resized = mapping.start && remap(huge, &mapping, size_bytes);
    if (resized && added_bytes)
        choose_page_size(huge, mapping, added_bytes);
    if (mapping.start)
        list_block(huge, mapping);
    lock_release(&huge->lock);
    return resized ? mapping.start : NULL;
}

static bool encloses(struct mapping mapping, const void *address) {
    return (uintptr_t)address - (uintptr_t)mapping.start < mapping.size_bytes;
}

enum mistake huge_identify(struct huge *huge, const void *address, size_t *size_bytes) {
    enum mistake mistake = MISTAKE_FOREIGN_POINTER;
    *size_bytes = 0;
    lock_acquire(&huge->lock);
    size_t rank = rank_of(huge, address);
    if (rank && encloses(huge->blocks[rank - 1], address)) {
        *size_bytes = huge->blocks[rank - 1].size_bytes;
        mistake = huge->blocks[rank - 1].start == address ? MISTAKE_NONE : MISTAKE_INTERIOR_POINTER;
    }
    for (size_t slot = 0; slot < HUGE_SPARE_COUNT; slot++)
        if (encloses(huge->spares[slot], address))
            mistake = MISTAKE_DOUBLE_FREE;
    lock_release(&huge->lock);
    return mistake == MISTAKE_FOREIGN_POINTER && space_was_unmapped(huge->space, address)
               ? MISTAKE_DOUBLE_FREE
               : mistake;
}

void huge_drop_spares(struct huge *huge, uint64_t now_ns) {
    if (!PEEK(huge->spare_bytes))
        return;
    lock_acquire(&huge->lock);
    for (size_t slot = 0; slot < HUGE_SPARE_COUNT; slot++)
        if (huge->spares[slot].start && excess(now_ns, huge->spare_since_ns[slot]) >= SPARE_LIFE_NS)
            unmap(huge, remove_spare(huge, slot));
    lock_release(&huge->lock);
}

void huge_destroy(struct huge *huge) {
    huge_drop_spares(huge, UINT64_MAX);
    while (huge->count)
        huge_give(huge, huge->blocks[huge->count - 1].start, 0);
}

static const char *check_locked(struct huge *huge) REQUIRES(huge->lock) {
    size_t live_bytes = 0, spare_bytes = 0;
    for (size_t i = 0; i < huge->count; i++) {
        CHECK_THAT(!i || huge->blocks[i - 1].start + huge->blocks[i - 1].size_bytes <= huge->blocks[i].start,
                   "huge: blocks are sorted and do not overlap");
        live_bytes += huge->blocks[i].size_bytes;
    }
    for (size_t slot = 0; slot < HUGE_SPARE_COUNT; slot++)
        spare_bytes += huge->spares[slot].size_bytes;
    CHECK_THAT(live_bytes == huge->live_bytes && spare_bytes == PEEK(huge->spare_bytes),
               "huge: sizes add up");
    return NULL;
}

const char *huge_check(struct huge *huge) {
    lock_acquire(&huge->lock);
    const char *broken = check_locked(huge);
    lock_release(&huge->lock);
    return broken;
}
