#include "allocator/instance.h"

#include "tests/fixture.h"

enum { SLOT_COUNT = 12, MARKED_BYTES = 256 };

struct slot {
    char *block;
    size_t size_bytes;
};

/* Both ends of a block are marked. Gives false if the request was refused. */
static bool change_slot(const struct caller *caller, struct slot *slot, int mark, unsigned *seed) {
    size_t size_bytes = random_magnitude(seed, 20), old_bytes = min_size(slot->size_bytes, MARKED_BYTES);
    struct request request = {.size_bytes = size_bytes,
                              .alignment = bit_of(random_below(seed, 4) ? 4 : random_below(seed, 20)),
                              .zeroed = random_below(seed, 2)};
    char *block;
    ASSERT(!slot->block || (is_filled(slot->block, old_bytes, mark) &&
                            is_filled(slot->block + slot->size_bytes - old_bytes, old_bytes, mark)));
    if (slot->block && random_below(seed, 2)) {
        block = request_realloc(caller, slot->block, size_bytes);
        ASSERT(!block || is_filled(block, min_size(old_bytes, size_bytes), mark));
    } else {
        if (slot->block)
            release(caller, slot->block);
        *slot = (struct slot){0};
        block = request_alloc(caller, request);
        ASSERT((uintptr_t)block % request.alignment == 0);
        ASSERT(!block || !request.zeroed || is_filled(block, min_size(size_bytes, 16 * KIB), 0));
    }
    if (block) {
        size_t marked_bytes = min_size(size_bytes, MARKED_BYTES);
        memset(block + size_bytes - marked_bytes, mark, marked_bytes);
        *slot = (struct slot){memset(block, mark, marked_bytes), size_bytes};
    }
    return block;
}

/* Two threads and a caller with no cache share some blocks. Gives how many requests were refused. */
static size_t churn(unsigned seed, size_t step_count) {
    struct caller callers[3];
    for (size_t i = 0; i < ARRAY_COUNT(callers); i++)
        callers[i] =
            (struct caller){.instance = &instance, .cache = i ? caches_attach(&instance.caches) : NULL};
    struct slot slots[SLOT_COUNT] = {0};
    size_t refusal_count = 0;
    for (size_t step = 1; step <= step_count; step++) {
        const struct caller *caller = &callers[random_below(&seed, ARRAY_COUNT(callers))];
        size_t number = random_below(&seed, SLOT_COUNT);
        refusal_count += !change_slot(caller, &slots[number], (int)number + 1, &seed);
        pass_time(TICK_NS / 10);
        if (step % 40 == 0) {
            instance_trim(&instance, caller->cache, "test");
            ASSERT_SOUND(instance_check(&instance, caller->cache));
        }
    }
    for (size_t i = 0; i < SLOT_COUNT; i++)
        if (slots[i].block)
            release(&callers[0], slots[i].block);
    for (size_t i = 0; i < ARRAY_COUNT(callers); i++)
        if (callers[i].cache)
            instance_detach(&instance, callers[i].cache);
    return refusal_count;
}

/* Once the os works again, so must the instance, and it must have lost nothing. False if no call failed. */
static bool survives_faults(size_t page_bytes, size_t pass_count, size_t fault_count) {
    reset_os(page_bytes);
    fake_os_fail(&fake, FAKE_ANY, pass_count, fault_count);
    if (instance_init(&instance, &fake.os, MIB)) {
        size_t refusal_count = churn(1, 80);
        CU_ASSERT(fault_count > 1 || refusal_count == 0);
        fake_os_fail(&fake, 0, 0, 0);
        CU_ASSERT(churn(2, 10) == 0);
        instance_trim(&instance, NULL, "test");
        CU_ASSERT(out_block_count() == 0 && footprint_bytes() == 0);
        instance_destroy(&instance);
    }
    CU_ASSERT(fake.mappings.total_bytes == 0);
    return fake.fault_count > 0;
}

static void sweep(size_t fault_count) {
    for (size_t page_bytes = 4 * KIB; page_bytes <= 64 * KIB; page_bytes *= 4) {
        size_t pass_count = 0;
        while (survives_faults(page_bytes, pass_count, fault_count))
            pass_count++;
        CU_ASSERT(pass_count > 5);
    }
}

TEST(any_one_os_call_may_fail_and_no_request_does) {
    sweep(1);
}

TEST(the_os_may_fail_for_good_from_any_call_on) {
    sweep(SIZE_MAX);
}

TEST(a_small_limit_holds_under_churn) {
    reset_instance();
    instance_set_limit(&instance, NULL, 512 * KIB);
    CU_ASSERT(churn(3, 1000) > 0 && instance.heap.space.peak_bytes <= 512 * KIB);
}

TEST(an_instance_in_given_memory_maps_and_purges_nothing) {
    static char memory[2 * MIB];
    reset_os(PAGE_BYTES);
    CU_ASSERT(!instance_init_in_memory(&instance, &fake.os, memory, KIB));
    ASSERT(instance_init_in_memory(&instance, &fake.os, (char *)memset(memory, 0xff, sizeof memory) + 1,
                                   sizeof memory - 2));
    CU_ASSERT(churn(4, 1000) < 100);
    instance_trim(&instance, NULL, "test");
    CU_ASSERT(out_block_count() == 0 && fake.mappings.total_bytes == 0 && fake.purged_bytes == 0);
    CU_ASSERT(is_filled(memory, 1, 0xff) && is_filled(memory + sizeof memory - 1, 1, 0xff));
}

TEST(trimming_says_whether_it_gave_anything_back) {
    reset_instance();
    struct caller caller = attach();
    release(&caller, allocate(&caller, 5000));
    CU_ASSERT(instance_trim(&instance, caller.cache, "test"));
    CU_ASSERT(!instance_trim(&instance, caller.cache, "test"));
}
