#include "allocator/space.h"

#include "allocator/probe.h"

/* How often to ask for another address when an arena's slot is taken by one 2 TiB away. */
enum { SLOT_TRY_COUNT = 8 };

bool space_charge(struct space *space, size_t size_bytes) {
    size_t footprint_bytes = PEEK(space->footprint_bytes);
    do {
        if (size_bytes > excess(PEEK(space->limit_bytes), footprint_bytes)) {
            PROBE(limit_reached, size_bytes, footprint_bytes);
            return false;
        }
    } while (!atomic_compare_exchange_weak(&space->footprint_bytes, &footprint_bytes,
                                           footprint_bytes + size_bytes));
    footprint_bytes += size_bytes;
    size_t peak_bytes = PEEK(space->peak_bytes);
    while (footprint_bytes > peak_bytes &&
           !atomic_compare_exchange_weak(&space->peak_bytes, &peak_bytes, footprint_bytes)) {
    }
    return true;
}

void space_credit(struct space *space, size_t size_bytes) {
    space->footprint_bytes -= size_bytes;
}

bool space_is_tight(const struct space *space) {
    size_t limit_bytes = PEEK(space->limit_bytes);
    /* Without a limit, the footprint's much written cache line is left alone. */
    return PEEK(space->memory_is_scarce) ||
           (limit_bytes != SIZE_MAX && PEEK(space->footprint_bytes) > limit_bytes / 8 * 7);
}

bool space_allows_huge_pages(const struct space *space) {
    /* With larger small pages a huge page is 32 MiB or more, which is too much to guess at. */
    return PEEK(space->huge_pages_wanted) && space->os->page_bytes == PAGE_BYTES && !space_is_tight(space) &&
           excess(PEEK(space->limit_bytes), PEEK(space->footprint_bytes)) > ARENA_ALIGNMENT;
}

void *space_map(struct space *space, void *hint, size_t size_bytes, size_t alignment) {
    void *start = space->os->map(space->os, hint, size_bytes, alignment);
    PROBE(map, start, size_bytes);
    if (start)
        space->mapped_bytes += size_bytes;
    return start;
}

static void remember_unmapping(struct space *space, void *start, size_t size_bytes) {
    lock_acquire(&space->lock);
    space->unmapped[space->unmapped_count++ % UNMAPPED_HISTORY_COUNT] =
        (struct extent){(uintptr_t)start, (uintptr_t)start + size_bytes};
    lock_release(&space->lock);
}

void *space_remap(struct space *space, void *start, size_t old_bytes, size_t new_bytes) {
    void *moved = space->os->remap(space->os, start, old_bytes, new_bytes);
    if (moved)
        space->mapped_bytes += new_bytes - old_bytes;
    if (moved && moved != start)
        remember_unmapping(space, start, old_bytes);
    return moved;
}

void space_unmap(struct space *space, void *start, size_t size_bytes) {
    remember_unmapping(space, start, size_bytes);
    PROBE(unmap, start, size_bytes);
    space->os->unmap(space->os, start, size_bytes);
    space->mapped_bytes -= size_bytes;
}

bool space_was_unmapped(struct space *space, const void *address) {
    bool found = false;
    lock_acquire(&space->lock);
    for (size_t i = 0; i < UNMAPPED_HISTORY_COUNT; i++)
        found |= (uintptr_t)address - space->unmapped[i].first < extent_count(space->unmapped[i]);
    lock_release(&space->lock);
    return found;
}

/* The nearest arena address below `address` whose slot is free. */
static uintptr_t free_slot_below(const struct space *space, uintptr_t address) {
    for (size_t step = 0; step < ARENA_SLOT_COUNT && PEEK(space->arena_slots[arena_slot_of(address)]); step++)
        address -= ARENA_ALIGNMENT;
    return address;
}

void *space_map_arena(struct space *space) {
    uintptr_t hint = 0;
    for (unsigned tried = 0; tried < SLOT_TRY_COUNT; tried++) {
        void *start = space_map(space, (void *)hint, space->arena_bytes, ARENA_ALIGNMENT);
        uintptr_t address = (uintptr_t)start, empty = 0;
        if (!start || atomic_compare_exchange_strong(&space->arena_slots[arena_slot_of(address)], &empty,
                                                     address + ARENA_SLOT_MARK))
            return start;
        space_unmap(space, start, space->arena_bytes);
        hint = free_slot_below(space, hint ? hint - ((size_t)1 << 2 * tried) * ARENA_ALIGNMENT : address);
    }
    return NULL;
}

void space_unmap_arena(struct space *space, void *start) {
    space->arena_slots[arena_slot_of((uintptr_t)start)] = 0;
    space_unmap(space, start, space->arena_bytes);
}
