#include "allocator/heap.h"

#include "tests/fixture.h"

#define BURST_BYTES (128 * MIB)

static struct heap *const heap = &instance.heap;
static const struct caller uncached = {.instance = &instance, .call = "test"};

static enum mistake identify(const void *address) {
    return heap_identify(heap, address, &(struct block){0});
}

/* Repeated, because that earns an allowance. */
static void burst(size_t size_bytes) {
    for (int i = 0; i < 3; i++)
        release_chain(&uncached, allocate_chain(&uncached, size_bytes, BURST_BYTES));
}

static void *take_from(struct zone **home) {
    void *block = NULL;
    heap_take_blocks(heap, home, bin_for(48), 0, &block, 1);
    return block;
}

/* Finding its zone locked by somebody else is what makes a caller move. */
static struct zone *add_zone(void) UNCHECKED_LOCKING {
    static struct zone *home;
    home = heap->zones[0];
    lock_acquire(&heap->zones[0]->lock);
    void *block = take_from(&home);
    lock_release(&heap->zones[0]->lock);
    ASSERT(block && heap_zone_count(heap) == 2 && home == heap->zones[1]);
    release(&uncached, block);
    return home;
}

TEST(addresses_in_every_tier_are_told_apart) {
    static const size_t sizes[] = {48, 5000, 128 * KIB, MIB, 20 * MIB};
    reset_instance();
    for (size_t i = 0; i < ARRAY_COUNT(sizes); i++) {
        char *address = allocate(&uncached, sizes[i]);
        struct block block;
        CU_ASSERT(heap_identify(heap, address, &block) == MISTAKE_NONE && block.size_bytes >= sizes[i]);
        CU_ASSERT(identify(address + 1) == MISTAKE_INTERIOR_POINTER);
        CU_ASSERT(identify(address + block.size_bytes - 16) == MISTAKE_INTERIOR_POINTER);
        release(&uncached, address);
        CU_ASSERT(identify(address) == MISTAKE_DOUBLE_FREE);
    }
    CU_ASSERT(identify(NULL) == MISTAKE_FOREIGN_POINTER && identify(heap) == MISTAKE_FOREIGN_POINTER);
}

static void give_twice(void *block) {
    heap_give_blocks(heap, bin_for(48), (void *[]){block, block}, 2, "flush");
}

TEST(giving_a_block_twice_is_a_double_free) {
    reset_instance();
    CU_ASSERT(dies_with(give_twice, allocate(&uncached, 48), "double free in flush("));
}

TEST(blocks_go_back_to_their_own_zones) {
    reset_instance();
    struct zone *homes[] = {heap->zones[0], add_zone()};
    void *blocks[10];
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++)
        blocks[i] = take_from(&homes[i % 2]);
    CU_ASSERT(homes[0]->out_counts[bin_for(48)] == 5 && homes[1]->out_counts[bin_for(48)] == 5);
    heap_give_blocks(heap, bin_for(48), blocks, ARRAY_COUNT(blocks), "test");
    CU_ASSERT(out_block_count() == 0);
    ASSERT_SOUND(heap_check(heap));
}

TEST(another_zone_serves_when_no_arena_can_be_mapped) {
    reset_instance();
    struct zone *other = add_zone(), *home = heap->zones[0];
    fake_os_fail(&fake, FAKE_MAP, 0, SIZE_MAX);
    CU_ASSERT(take_from(&home) && home == other);
}

TEST(the_fit_policy_reaches_zones_old_and_new) {
    reset_instance();
    heap_set_fit_policy(heap, FIT_WORST);
    CU_ASSERT(heap->zones[0]->fit.policy == FIT_WORST && add_zone()->fit.policy == FIT_WORST);
}

TEST(with_nobody_to_tick_a_burst_goes_as_it_is_freed) {
    for (size_t size_bytes = 64 * KIB; size_bytes <= 16 * MIB; size_bytes *= 16) {
        reset_instance();
        burst(size_bytes);
        CU_ASSERT(footprint_bytes() < 32 * MIB);
    }
}

TEST(ticks_return_a_burst_within_three_seconds_and_then_run_out_of_work) {
    for (size_t size_bytes = 64 * KIB; size_bytes <= 16 * MIB; size_bytes *= 16) {
        reset_instance();
        heap->purging_is_deferred = true;
        burst(size_bytes);
        CU_ASSERT(footprint_bytes() > 32 * MIB);
        tick_for(3 * SECOND_NS);
        CU_ASSERT(footprint_bytes() < 32 * MIB);
        CU_ASSERT(!tick_for(30 * SECOND_NS) && footprint_bytes() < 2 * MIB);
    }
}

TEST(a_control_group_near_its_limit_makes_it_keep_less_but_refuse_nothing) {
    reset_instance();
    heap->purging_is_deferred = true;
    struct chain *live = allocate_chain(&uncached, MIB, 32 * MIB);
    fake.memory_is_scarce = true;
    tick_for(2 * SECOND_NS);
    burst(MIB);
    burst(16 * MIB);
    CU_ASSERT(footprint_bytes() < 36 * MIB);
    fake.memory_is_scarce = false;
    tick_for(2 * SECOND_NS);
    burst(MIB);
    CU_ASSERT(footprint_bytes() > 64 * MIB);
    release_chain(&uncached, live);
}

static bool stop_at_once(void *block, size_t size_bytes, void *count) {
    (void)block, (void)size_bytes;
    ++*(int *)count;
    return false;
}

TEST(a_walk_sees_every_tier_and_destroying_unmaps_it_all) {
    reset_instance();
    add_zone();
    for (size_t size_bytes = 16; size_bytes <= 16 * MIB; size_bytes *= 16)
        allocate(&uncached, size_bytes);
    int count = 0;
    CU_ASSERT(out_block_count() == 6 && !heap_walk(heap, stop_at_once, &count) && count == 1);
    heap_destroy(heap);
    CU_ASSERT(fake.mappings.total_bytes == 0);
}
