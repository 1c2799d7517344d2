/* Moving blocks, for programs that can update their pointers and so let sparse pages go. */
#include "allocator/api/blocks.h"
#include "allocator/api/compact.h"

#include <string.h>

/* The zone of a live block that could move, or NULL. Under a debugger none does. */
static struct zone *find_movable(struct bh_heap *heap, const void *address, const char *call,
                                 struct block *block) {
    if (!address)
        return NULL;
    blocks_usable_size(heap, address, call, MISTAKE_USE_AFTER_FREE);
    struct heap *core = &instance_of(heap)->heap;
    if (guard_of(heap) || blocks_are_the_debuggers(heap) || heap_identify(core, address, block) ||
        block->bin == BIN_NONE || block->bin >= FIRST_PAGE_BIN)
        return NULL;
    return space_arena_of(&core->space, address)->zone;
}

bool bh_heap_should_move(bh_heap *heap, const void *block) {
    struct block found;
    struct zone *zone = find_movable(heap, block, __func__, &found);
    if (!zone)
        return false;
    lock_acquire(&zone->lock);
    bool would_help = compact_would_help(zone, block, found.bin);
    zone_unlock(zone);
    return would_help;
}

void *bh_heap_move(bh_heap *heap, void *block) {
    struct block found;
    struct zone *zone = find_movable(heap, block, __func__, &found);
    if (!zone)
        return block;
    lock_acquire(&zone->lock);
    void *moved = compact_take(zone, block, found.bin);
    zone_unlock(zone);
    if (!moved)
        return block;
    memcpy(moved, block, found.size_bytes);
    /* Not to a cache, which would hand the sparse page out again. */
    heap_give_blocks(&instance_of(heap)->heap, found.bin, &block, 1, __func__);
    return moved;
}
