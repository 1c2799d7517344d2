#include "allocator/free_list.h"

#include "allocator/depot.h"
#include "tests/layer_test.h"

#define SECRET 0x9e3779b97f4a7c15U

static _Alignas(16) struct free_block blocks[100];

TEST(blocks_come_off_last_first_and_erased) {
    free_list list = FREE_LIST_EMPTY;
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++)
        list = free_list_push(list, &blocks[i], SECRET);
    for (size_t i = ARRAY_COUNT(blocks); i--;) {
        ASSERT(free_list_count(list) == i + 1 && free_list_top(list) == &blocks[i]);
        CU_ASSERT(free_block_is_tagged(&blocks[i], SECRET));
        list = free_list_pop(&blocks[i], SECRET);
        CU_ASSERT(!free_block_is_tagged(&blocks[i], SECRET) && !blocks[i].link && !blocks[i].tag);
    }
    CU_ASSERT(list == FREE_LIST_EMPTY && !free_list_top(list));
}

TEST(any_flipped_bit_spoils_the_tag) {
    free_list_push(FREE_LIST_EMPTY, blocks, SECRET);
    unsigned char *bytes = (unsigned char *)blocks;
    for (unsigned bit = 0; bit < 128; bit++) {
        bytes[bit / 8] ^= 1U << bit % 8;
        CU_ASSERT(!free_block_is_tagged(blocks, SECRET));
        bytes[bit / 8] ^= 1U << bit % 8;
    }
}

TEST(a_tag_is_good_only_at_its_address_and_under_its_secret) {
    free_list_push(FREE_LIST_EMPTY, blocks, SECRET);
    blocks[1] = blocks[0];
    CU_ASSERT(!free_block_is_tagged(blocks + 1, SECRET) && !free_block_is_tagged(blocks, SECRET + 1));
}

TEST(a_depot_gives_each_list_once_and_refuses_when_full) {
    static struct depot depot;
    uint64_t seen = 0;
    for (size_t i = 0; i < DEPOT_SLOT_COUNT; i++)
        CU_ASSERT(depot_put(&depot, bit_of(i)));
    CU_ASSERT(!depot_put(&depot, 1));
    for (size_t i = 0; i < DEPOT_SLOT_COUNT; i++)
        seen += depot_take(&depot);
    CU_ASSERT(seen == bit_of(DEPOT_SLOT_COUNT) - 1 && !depot_take(&depot));
}
