#include "fuzz/harness/ground.h"

#include "fuzz/fake_os_ops.h"
#include "fuzz/harness/report.h"

void ground_open(struct ground *ground, const uint8_t *setup) {
    struct os *os = &ground->fake.os;
    fake_os_open(&ground->fake, setup[0]);
    ground->space = (struct space){.os = os, .limit_bytes = SIZE_MAX};
    ground->buddy = (struct buddy){.space = &ground->space};
    struct carver carver = {(uintptr_t)os->map(os, NULL, 64 * KIB, os->page_bytes)};
    arena_group_carve(&ground->buddy.group, &carver, GROUND_ARENA_COUNT);

    size_t arena_bytes = (4 + setup[1] % 61) * (64 * KIB);
    ground->arena_count = 1 + setup[2] % GROUND_ARENA_COUNT;
    FUZZ_TRACE("%zu arenas of %zu bytes", ground->arena_count, arena_bytes);
    for (size_t i = 0; i < ground->arena_count; i++) {
        ground->arenas[i] = arena_in_mapping(os->map(os, NULL, arena_bytes, ARENA_ALIGNMENT), arena_bytes);
        buddy_add_arena(&ground->buddy, ground->arenas[i], PAGES_CLEAN);
    }
}

void ground_close(struct ground *ground) {
    fuzz_require_sound(buddy_check(&ground->buddy));
    for (size_t i = 0; i < ground->arena_count; i++) {
        FUZZ_CHECK(buddy_arena_is_empty(ground->arenas[i]), "leak", "arena %zu has pages in use", i);
        buddy_remove_arena(&ground->buddy, ground->arenas[i]);
    }
    fuzz_require_sound(buddy_check(&ground->buddy));
    FUZZ_CHECK(!ground->space.footprint_bytes, "leak", "a footprint of %zu outlives the arenas",
               (size_t)ground->space.footprint_bytes);
    fake_os_destroy(&ground->fake);
}

struct pages ground_take(struct ground *ground, size_t min_count, size_t max_count) {
    struct pages pages = buddy_find_anywhere(&ground->buddy, (struct page_request){min_count, max_count, 1});
    struct page_history history;
    return pages.arena && buddy_take(&ground->buddy, pages, &history) ? pages : (struct pages){0};
}

struct arena *ground_arena_of(const struct ground *ground, uintptr_t address) {
    for (size_t i = 0; i < ground->arena_count; i++) {
        struct arena *arena = ground->arenas[i];
        size_t page = arena_offset(arena, (void *)address) / PAGE_BYTES;
        if (page >= arena->first_page && page < arena->end_page)
            return arena;
    }
    fuzz_fail("outside-arenas", "%p is on no arena's pages", (void *)address);
}

bool ground_has_free_page(const struct ground *ground, struct live_range range) {
    const struct arena *arena = ground_arena_of(ground, range.start);
    return bitmap_count(arena->free_pages, arena_offset(arena, (void *)range.start) / PAGE_BYTES,
                        pages_for(arena_offset(arena, (void *)range.end)));
}

size_t ground_rank(const struct live_set *set, const struct fuzz_op *op) {
    return set->count * op->slot / 256;
}
