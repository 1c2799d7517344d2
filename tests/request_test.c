#include "allocator/request.h"

#include "tests/fixture.h"

#define LIMIT_BYTES (24 * MIB)

static const size_t sizes[] = {KIB, 5000, 100 * KIB, 300 * KIB, 9 * MIB};
static struct caller caller;

static void reset(size_t limit_bytes) {
    reset_instance();
    caller = attach();
    instance_set_limit(&instance, caller.cache, limit_bytes);
}

TEST(the_good_size_is_the_usable_size_and_suits_a_sized_free) {
    reset(SIZE_MAX);
    for (size_t size_bytes = 1; size_bytes < 40 * MIB; size_bytes += size_bytes / 7 + 1) {
        void *block = allocate(&caller, size_bytes);
        ASSERT(request_usable_size(&caller, block) == request_good_size(&instance, size_bytes));
        request_free_sized(&caller, block, size_bytes, 0);
    }
    CU_ASSERT(request_good_size(&instance, (size_t)PTRDIFF_MAX + 1) == 0);
}

TEST(the_limit_is_never_passed_and_most_of_it_serves_each_tier_in_turn) {
    reset(LIMIT_BYTES);
    for (size_t i = 0; i < 2 * ARRAY_COUNT(sizes); i++) {
        struct chain *chain = NULL;
        CU_ASSERT(exhaust(&caller, &chain, sizes[i * 2 % ARRAY_COUNT(sizes)]) > LIMIT_BYTES / 3 * 2);
        CU_ASSERT(instance.failure_count == i + 1 && instance.heap.space.peak_bytes <= LIMIT_BYTES);
        CU_ASSERT(fake_os_resident_bytes(&fake) <= LIMIT_BYTES + 256 * KIB);
        release_chain(&caller, chain);
    }
    ASSERT_SOUND(instance_check(&instance, caller.cache));
}

TEST(lowering_the_limit_gives_back_what_is_unused) {
    reset(SIZE_MAX);
    instance.heap.purging_is_deferred = true;
    release_chain(&caller, allocate_chain(&caller, 20 * KIB, 16 * MIB));
    instance_set_limit(&instance, caller.cache, MIB);
    CU_ASSERT(footprint_bytes() <= MIB);
}

static struct chain *victims;
static size_t call_count;

static bool evict_one(size_t size_bytes, void *expected_bytes) {
    call_count++;
    CU_ASSERT(size_bytes == *(size_t *)expected_bytes && cached_block_count() == 0);
    struct chain *victim = victims;
    if (victim) {
        victims = victim->next;
        release(&caller, victim);
    }
    return victim;
}

TEST(the_handler_runs_with_every_cache_empty_until_the_request_fits_or_it_gives_up) {
    reset(LIMIT_BYTES);
    victims = NULL;
    struct caller other = attach();
    void *small = allocate(&other, 48);
    exhaust(&caller, &victims, MIB);
    release(&other, small);
    size_t size_bytes = 9 * MIB;
    call_count = 0;
    instance_set_oom_handler(&instance, evict_one, &size_bytes);
    CU_ASSERT(try_allocate(&caller, size_bytes) && call_count >= 8 && call_count <= 10);
    size_bytes = 20 * MIB;
    CU_ASSERT(!try_allocate(&caller, size_bytes) && !victims);
    call_count = 0;
    CU_ASSERT(!try_allocate(&caller, SIZE_MAX) && call_count == 0);
}

TEST(a_huge_block_grows_within_a_limit_that_a_copy_would_pass) {
    reset(LIMIT_BYTES);
    char *block = request_realloc(&caller, memset(allocate(&caller, 16 * MIB), 3, MIB), 22 * MIB);
    CU_ASSERT(block && is_filled(block, MIB, 3));
}

TEST(a_large_block_is_mapped_alone_where_no_arena_fits) {
    reset(SIZE_MAX);
    fake.mapped_limit_bytes = fake.mappings.total_bytes + 20 * MIB;
    struct chain *chain = NULL;
    CU_ASSERT(exhaust(&caller, &chain, 4 * MIB) > ARENA_ALIGNMENT);
}

static void free_with_wrong_size(void *block) {
    request_free_sized(&caller, block, 16, 0);
}

static void free_with_wrong_alignment(void *block) {
    request_free_sized(&caller, block, request_usable_size(&caller, block), 24);
}

static void free_twice(void *block) {
    request_free(&caller, block);
    request_free(&caller, block);
}

static void grow_after_free(void *block) {
    request_free(&caller, block);
    request_realloc(&caller, block, 20 * MIB);
}

TEST(mistakes_are_reported_in_every_tier) {
    static const struct {
        void (*make)(void *block);
        const char *text;
    } mistakes[] = {
        {free_with_wrong_size, "wrong size in test("},
        {free_with_wrong_alignment, "wrong size in test("},
        {free_twice, "double free in test("},
        {grow_after_free, "use after free in test("},
    };
    for (size_t i = 0; i < ARRAY_COUNT(mistakes); i++)
        for (size_t j = 0; j < ARRAY_COUNT(sizes); j++) {
            reset(SIZE_MAX);
            CU_ASSERT(dies_with(mistakes[i].make, allocate(&caller, sizes[j]), mistakes[i].text));
        }
}
