#include "tests/page_source.h"

#include <string.h>

#include "allocator/os_linux.h"

enum { MAX_ARENA_COUNT = 8 };

static struct page_source the_source;
static atomic_uintptr_t arena_slots[ARENA_SLOT_COUNT];
static uint64_t group_tables[KIB];

struct page_source *page_source_reset(size_t arena_bytes, size_t arena_count) {
    struct page_source *source = &the_source;
    for (size_t slot = 0; slot < ARENA_SLOT_COUNT; slot++) {
        if (PEEK(arena_slots[slot]))
            space_unmap_arena(&source->space, (void *)(arena_slots[slot] - ARENA_SLOT_MARK));
    }
    memset(group_tables, 0, sizeof group_tables);
    *source = (struct page_source){
        .space = {.os = &source->os,
                  .arena_bytes = arena_bytes,
                  .arena_slots = arena_slots,
                  .limit_bytes = SIZE_MAX},
        .buddy = {.space = &source->space},
    };
    os_linux_init(&source->os);
    lock_init(&source->space.lock, &source->os);
    arena_group_carve(&source->buddy.group, &(struct carver){(uintptr_t)group_tables}, MAX_ARENA_COUNT);
    for (size_t i = 0; i < arena_count; i++)
        buddy_add_arena(&source->buddy, arena_in_mapping(space_map_arena(&source->space), arena_bytes),
                        PAGES_CLEAN);
    return source;
}

struct pages page_source_take(struct page_source *source, size_t page_count) {
    struct pages pages =
        buddy_find_anywhere(&source->buddy, (struct page_request){page_count, page_count, 1});
    struct page_history history;
    return pages.arena && buddy_take(&source->buddy, pages, &history) ? pages : (struct pages){0};
}
