/* A heap's address space: which arenas are its own, and how much memory it may keep resident.
 *
 * The footprint counts pages that are in use or dirty, their tables, and huge blocks. Every rise goes through
 * space_charge(), which is what makes the limit hard.
 */
#pragma once

#include "allocator/arena.h"
#include "allocator/lock.h"

/* A direct-mapped table, of which a page or two is ever touched. It bounds a heap's arenas to 2 TiB. */
enum { ARENA_SLOT_COUNT = 1 << 16, UNMAPPED_HISTORY_COUNT = 16 };

/* A slot holds its arena's address plus this. An address ORed with it matches only if it is in that arena and
 * aligned, and never matches an empty slot. */
#define ARENA_SLOT_MARK (ARENA_ALIGNMENT - MIN_ALIGNMENT)

struct space {
    struct os *os;
    size_t arena_bytes;
    /* Written with release, which pairs with the acquire in space_slot_matches. */
    atomic_uintptr_t *arena_slots;
    struct arena *only_arena; /* Instead, in a heap that lives in its caller's memory. */
    atomic_size_t limit_bytes;
    atomic_bool huge_pages_wanted;
    atomic_bool memory_is_scarce; /* What the os last said. */

    _Alignas(64) atomic_size_t footprint_bytes;
    atomic_size_t peak_bytes, mapped_bytes, purged_bytes;

    struct lock lock;
    /* Recent unmappings, to tell a double free from a foreign pointer. */
    struct extent unmapped[UNMAPPED_HISTORY_COUNT];
    size_t unmapped_count;
};

/* Adds to the footprint, unless that would pass the limit. */
bool space_charge(struct space *space, size_t size_bytes);
void space_credit(struct space *space, size_t size_bytes);
/* Near the heap's limit or the control group's. Nothing is then kept for speed alone. */
bool space_is_tight(const struct space *space);
bool space_allows_huge_pages(const struct space *space);

/* The os's calls, with mapped_bytes and the history kept. */
void *space_map(struct space *space, void *hint, size_t size_bytes, size_t alignment);
void *space_remap(struct space *space, void *start, size_t old_bytes, size_t new_bytes);
void space_unmap(struct space *space, void *start, size_t size_bytes);
bool space_was_unmapped(struct space *space, const void *address);

/* Maps an arena and takes its slot. Nothing in it has been touched. */
void *space_map_arena(struct space *space);
void space_unmap_arena(struct space *space, void *start);

INLINE size_t arena_slot_of(uintptr_t address) {
    return address / ARENA_ALIGNMENT % ARENA_SLOT_COUNT;
}

INLINE bool space_slot_matches(const atomic_uintptr_t *arena_slots, uintptr_t address, uintptr_t expected) {
    atomic_signal_fence(memory_order_acquire);
    if (ACQUIRE(uintptr_t, arena_slots[arena_slot_of(address)]) != expected)
        return false;
    atomic_signal_fence(memory_order_acquire);
    return true;
}

/* For an address that is known to be in one of the arenas. */
INLINE struct arena *space_arena_of(const struct space *space, const void *block) {
    return space->only_arena ? space->only_arena
                             : (struct arena *)round_down((uintptr_t)block, ARENA_ALIGNMENT);
}

/* For any address, which is not read. NULL if it is in no arena's pages. */
INLINE struct arena *space_find_arena(const struct space *space, const void *address) {
    struct arena *arena = space_arena_of(space, address);
    if (!space->only_arena &&
        !space_slot_matches(space->arena_slots, (uintptr_t)address, (uintptr_t)arena + ARENA_SLOT_MARK))
        return NULL;
    size_t page = arena_offset(arena, address) / PAGE_BYTES;
    return page >= arena->first_page && page < arena->end_page ? arena : NULL;
}
