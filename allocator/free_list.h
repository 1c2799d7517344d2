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

/* The same list in one word a block, for pools, whose blocks may have only 8 bytes. The list is its top
 * block. The keyed link has 48 bits, so the other 16 are the tag. It is also multiplied by an odd number, so
 * that a write to a part of it leads far from any block, where whoever pops must notice. */

#define SHORT_LINK_MASK (((uint64_t)1 << 48) - 1)
#define SHORT_LINK_FACTOR UINT64_C(0x9e3779b97f4b)
#define SHORT_LINK_INVERSE UINT64_C(0x393dee219263)
_Static_assert((SHORT_LINK_FACTOR * SHORT_LINK_INVERSE & SHORT_LINK_MASK) == 1, "they undo each other");

struct __attribute__((may_alias)) short_block {
    uint64_t word;
};

INLINE void short_block_set_link(void *block, const void *next, uint64_t secret) {
    ((struct short_block *)block)->word =
        ((uintptr_t)next * SHORT_LINK_FACTOR & SHORT_LINK_MASK) ^ free_block_key(block, secret);
}

INLINE bool short_block_is_tagged(const void *block, uint64_t secret) {
    return (((const struct short_block *)block)->word ^ free_block_key(block, secret)) <= SHORT_LINK_MASK;
}

INLINE void *short_block_link(const void *block, uint64_t secret) {
    uint64_t link = ((const struct short_block *)block)->word ^ free_block_key(block, secret);
    return (void *)(link * SHORT_LINK_INVERSE & SHORT_LINK_MASK);
}

INLINE void short_block_erase(void *block) {
    ((struct short_block *)block)->word = 0;
}
