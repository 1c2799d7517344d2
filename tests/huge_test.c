#include "allocator/huge.h"

#include "tests/fixture.h"

#define BLOCK_BYTES (10 * MIB)

static struct huge *const huge = &instance.heap.huge;

static char *take(size_t size_bytes) {
    return huge_take(huge, size_bytes, MIN_ALIGNMENT, false);
}

static enum mistake identify(const void *address) {
    return huge_identify(huge, address, &(size_t){0});
}

/* A block that is asked for again soon after a free shows that spares pay. */
static char *leave_spare(void) {
    huge_give(huge, take(BLOCK_BYTES), SIZE_MAX);
    char *block = take(BLOCK_BYTES);
    block[0] = 1;
    huge_give(huge, block, SIZE_MAX);
    ASSERT(huge->spare_bytes == BLOCK_BYTES);
    return block;
}

TEST(many_blocks_are_each_found_and_leave_nothing) {
    reset_instance();
    size_t mapped_bytes = fake.mappings.total_bytes, size_bytes;
    char *blocks[601];
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++) {
        size_t alignment = PAGE_BYTES << i % 8;
        blocks[i] = huge_take(huge, i, alignment, false);
        ASSERT(blocks[i] && (uintptr_t)blocks[i] % alignment == 0);
    }
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++) {
        char *block = blocks[i * 37 % ARRAY_COUNT(blocks)];
        ASSERT(huge_identify(huge, block, &size_bytes) == MISTAKE_NONE && size_bytes == PAGE_BYTES);
        ASSERT(huge_give(huge, block, 0) && !huge_give(huge, block, 0));
        ASSERT_SOUND(huge_check(huge));
    }
    CU_ASSERT(footprint_bytes() == 0 && fake.mappings.total_bytes == mapped_bytes);
}

TEST(each_wrong_address_is_named) {
    reset_instance();
    char *block = take(BLOCK_BYTES);
    CU_ASSERT(identify(block + BLOCK_BYTES - 1) == MISTAKE_INTERIOR_POINTER);
    CU_ASSERT(identify(block + BLOCK_BYTES) == MISTAKE_FOREIGN_POINTER);
    CU_ASSERT(identify(block - 1) == MISTAKE_FOREIGN_POINTER);
    huge_give(huge, block, 0);
    CU_ASSERT(identify(block) == MISTAKE_DOUBLE_FREE);
    reset_instance();
    CU_ASSERT(identify(leave_spare()) == MISTAKE_DOUBLE_FREE);
}

TEST(resizing_keeps_the_contents_and_the_accounts_whether_or_not_it_works) {
    reset_instance();
    fake.remap_always_moves = true;
    char *old = memset(take(BLOCK_BYTES), 7, MIB), *block = huge_resize(huge, old, 3 * BLOCK_BYTES);
    ASSERT(block && block != old);
    CU_ASSERT(footprint_bytes() == 3 * BLOCK_BYTES && identify(old) == MISTAKE_DOUBLE_FREE);
    fake_os_fail(&fake, FAKE_REMAP, 0, 1);
    CU_ASSERT(!huge_resize(huge, block, 4 * BLOCK_BYTES) && footprint_bytes() == 3 * BLOCK_BYTES);
    instance.heap.space.limit_bytes = BLOCK_BYTES;
    CU_ASSERT(!huge_resize(huge, block, 4 * BLOCK_BYTES));
    CU_ASSERT(huge_resize(huge, block, 2 * BLOCK_BYTES) == block && footprint_bytes() == 2 * BLOCK_BYTES);
    CU_ASSERT(is_filled(block, MIB, 7));
    ASSERT_SOUND(huge_check(huge));
}

TEST(a_failed_mapping_is_not_charged) {
    reset_instance();
    fake_os_fail(&fake, FAKE_MAP, 0, 1);
    CU_ASSERT(!take(BLOCK_BYTES) && footprint_bytes() == 0);
    for (size_t i = 0; i < HUGE_INLINE_COUNT; i++)
        take(BLOCK_BYTES);
    fake_os_fail(&fake, FAKE_MAP, 0, 1); /* The table's. */
    CU_ASSERT(!take(BLOCK_BYTES) && footprint_bytes() == HUGE_INLINE_COUNT * BLOCK_BYTES);
    ASSERT_SOUND(huge_check(huge));
}

TEST(a_spare_is_reused_but_never_passed_off_as_zero) {
    reset_instance();
    char *spare = leave_spare();
    CU_ASSERT(take(BLOCK_BYTES) == spare && spare[0] == 1 && huge->spare_bytes == 0);
    leave_spare();
    CU_ASSERT(*(char *)huge_take(huge, BLOCK_BYTES, MIN_ALIGNMENT, true) == 0);
}

TEST(a_spare_expires_and_none_is_kept_past_the_limit) {
    reset_instance();
    leave_spare();
    huge_drop_spares(huge, fake.now_ns);
    CU_ASSERT(footprint_bytes() == BLOCK_BYTES);
    huge_drop_spares(huge, fake.now_ns + 3 * SECOND_NS);
    CU_ASSERT(footprint_bytes() == 0);
    huge_give(huge, take(BLOCK_BYTES), BLOCK_BYTES - 1);
    CU_ASSERT(footprint_bytes() == 0);
}

TEST(huge_pages_follow_a_block_that_was_well_used) {
    for (int is_dense = 0; is_dense < 2; is_dense++) {
        reset_instance();
        fake.memory_looks_dense = is_dense;
        take(BLOCK_BYTES);
        take(BLOCK_BYTES);
        CU_ASSERT((fake.huge_page_ranges.total_bytes > 0) == is_dense);
    }
}

TEST(the_check_detects_damage) {
    reset_instance();
    take(BLOCK_BYTES);
    take(BLOCK_BYTES);
    ASSERT_DETECTS(huge_check(huge), huge->blocks[0].size_bytes, 1024 * MIB, "do not overlap");
    ASSERT_DETECTS(huge_check(huge), huge->live_bytes, 1, "sizes add up");
    ASSERT_DETECTS(huge_check(huge), huge->spare_bytes, 1, "sizes add up");
}
