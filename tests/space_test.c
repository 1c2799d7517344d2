#include "allocator/space.h"

#include <pthread.h>

#include "tests/layer_test.h"
#include "tests/page_source.h"

static struct space *empty_space(void) {
    return &page_source_reset(MIB, 0)->space;
}

TEST(a_charge_may_reach_the_limit_but_not_pass_it) {
    struct space *space = empty_space();
    space->limit_bytes = 800;
    CU_ASSERT(space_charge(space, 700) && !space_is_tight(space));
    CU_ASSERT(!space_charge(space, 101) && !space_charge(space, SIZE_MAX));
    CU_ASSERT(space_charge(space, 100) && space_is_tight(space));
    space_credit(space, 300);
    CU_ASSERT(space->footprint_bytes == 500 && space->peak_bytes == 800);
    space->limit_bytes = 100;
    CU_ASSERT(!space_charge(space, 1));
}

static void *charge_until_refused(void *space) {
    uintptr_t count = 0;
    while (space_charge(space, 1))
        count++;
    return (void *)count;
}

TEST(threads_together_get_exactly_the_limit) {
    struct space *space = empty_space();
    space->limit_bytes = 200000;
    pthread_t thread;
    pthread_create(&thread, NULL, charge_until_refused, space);
    void *ours = charge_until_refused(space), *theirs;
    pthread_join(thread, &theirs);
    CU_ASSERT((uintptr_t)ours + (uintptr_t)theirs == 200000 && space->peak_bytes == 200000);
}

TEST(only_an_arenas_pages_belong_to_it) {
    struct page_source *source = page_source_reset(MIB, 1);
    struct space *space = &source->space;
    struct arena *arena = source->buddy.group.arenas[0];
    char *first = page_address(arena, arena->first_page), *end = page_address(arena, arena->end_page);
    CU_ASSERT(space_find_arena(space, first) == arena && space_find_arena(space, end - 1) == arena);
    CU_ASSERT(!space_find_arena(space, first - 1) && !space_find_arena(space, end));
    CU_ASSERT(!space_find_arena(space, NULL) && !space_find_arena(space, &space));
    CU_ASSERT(!space_find_arena(space, first + ARENA_SLOT_COUNT * ARENA_ALIGNMENT));

    CU_ASSERT(space->mapped_bytes == MIB && !space_was_unmapped(space, first));
    space_unmap_arena(space, arena);
    CU_ASSERT(space->mapped_bytes == 0 && !space_find_arena(space, first));
    CU_ASSERT(space_was_unmapped(space, first) && !space_was_unmapped(space, end));
}

TEST(mapped_bytes_follow_only_the_calls_that_succeed) {
    struct space *space = empty_space();
    CU_ASSERT(!space_map(space, NULL, (size_t)1 << 60, MIB));
    void *start = space_map(space, NULL, 2 * MIB, MIB);
    CU_ASSERT(!space_remap(space, start, 2 * MIB, (size_t)1 << 60));
    CU_ASSERT(space->mapped_bytes == 2 * MIB);
    start = space_remap(space, start, 2 * MIB, MIB);
    CU_ASSERT(start && space->mapped_bytes == MIB);
    space_unmap(space, start, MIB);
    CU_ASSERT(space->mapped_bytes == 0);
}

/* Addresses alone, which is all that space_map_arena() looks at. */
#define KERNELS_CHOICE ((uintptr_t)1 << 45)

static bool follows_hints;

static void *pretend_to_map(struct os *os, void *hint, size_t size_bytes, size_t alignment) {
    (void)os, (void)size_bytes, (void)alignment;
    return hint && follows_hints ? hint : (void *)KERNELS_CHOICE;
}

static void pretend_to_unmap(struct os *os, void *start, size_t size_bytes) {
    (void)os, (void)start, (void)size_bytes;
}

TEST(an_arena_whose_slot_is_taken_goes_elsewhere_or_fails) {
    struct space *space = empty_space();
    space->os->map = pretend_to_map;
    space->os->unmap = pretend_to_unmap;
    space->arena_slots[arena_slot_of(KERNELS_CHOICE)] =
        KERNELS_CHOICE + ARENA_SLOT_COUNT * ARENA_ALIGNMENT + ARENA_SLOT_MARK;
    follows_hints = false;
    CU_ASSERT(!space_map_arena(space) && space->mapped_bytes == 0);
    follows_hints = true;
    CU_ASSERT((uintptr_t)space_map_arena(space) == KERNELS_CHOICE - ARENA_ALIGNMENT &&
              space->mapped_bytes == MIB);
}
