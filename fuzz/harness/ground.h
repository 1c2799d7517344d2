/* What the targets of single layers stand on: a buddy system with a few small arenas, on a fake os. */
#pragma once

#include "allocator/buddy.h"
#include "fuzz/fake_os.h"
#include "fuzz/harness/input.h"

enum { GROUND_ARENA_COUNT = 3, GROUND_MAX_PAGES = 1024 };

struct ground {
    struct fake_os fake;
    struct space space;
    struct buddy buddy;
    struct arena *arenas[GROUND_ARENA_COUNT]; /* In the order of their numbers and addresses. */
    size_t arena_count;
};

/* Uses the first three bytes of the setup record. Every page starts clean. */
void ground_open(struct ground *ground, const uint8_t *setup);
/* Checks that each arena is whole again. */
void ground_close(struct ground *ground);

/* Takes pages for a tier. They have no arena if there is no room. */
struct pages ground_take(struct ground *ground, size_t min_count, size_t max_count);
struct arena *ground_arena_of(const struct ground *ground, uintptr_t address);
/* Whether the buddy has any page of a range. */
bool ground_has_free_page(const struct ground *ground, struct live_range range);
/* Where an operation points, in a set that is not empty. */
size_t ground_rank(const struct live_set *set, const struct fuzz_op *op);
