/* The SGI free list: a LIFO stack that is linked through the free blocks themselves, with no header.
 *
 * A list is one word: the top block's address above the list's length. So a push or a pop is one store, and a
 * whole list changes hands in one. A block on a list holds the rest of the list and a tag, both keyed by a
 * secret and the block's address, and they are erased when it comes off. A good tag in a block that is being
 * freed is therefore a double free, and a bad one in a block that is coming off is a write after free.
 */
#pragma once

#include "allocator/base.h"

typedef uint64_t free_list;

#define FREE_LIST_EMPTY ((free_list)0)
#define FREE_LIST_MAX_COUNT UINT16_MAX

struct __attribute__((may_alias)) free_block {
    uint64_t link, tag;
};

INLINE size_t free_list_count(free_list list) {
    return (uint16_t)list;
}

INLINE void *free_list_top(free_list list) {
    return (void *)(list >> 16);
}

INLINE uint64_t free_block_key(const void *block, uint64_t secret) {
    return secret ^ (uintptr_t)block;
}

/* Not linear in XOR or in addition, so that the same change to both words does not cancel out. */
INLINE uint64_t free_block_tag(uint64_t link, uint64_t key) {
    return link * 3 + key;
}

INLINE bool free_block_is_tagged(const void *block, uint64_t secret) {
    const struct free_block *words = block;
    return words->tag == free_block_tag(words->link, free_block_key(block, secret));
}

INLINE free_list free_list_push(free_list list, void *block, uint64_t secret) {
    uint64_t key = free_block_key(block, secret), link = list ^ key;
    *(struct free_block *)block = (struct free_block){link, free_block_tag(link, key)};
    return ((uintptr_t)block << 16) + free_list_count(list) + 1;
}

/* Takes off the top block, whose tag is good, and gives the rest. */
INLINE free_list free_list_pop(void *top, uint64_t secret) {
    free_list rest = ((struct free_block *)top)->link ^ free_block_key(top, secret);
    *(struct free_block *)top = (struct free_block){0, 0};
    return rest;
}
