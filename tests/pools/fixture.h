/* Heaps for the tests of pools and regions. They are never guarded, so the inline paths run under ASan too.
 */
#pragma once

#include "allocator/api/lifetime.h"
#include "fuzz/fake_os.h"
#include "tests/support/test.h"

#include <buddyheap/pools.h>
#include <buddyheap/regions.h>

extern struct fake_os fake;

/* On the fake os, with no limit for 0. One at a time. */
bh_heap *open_heap(size_t limit_bytes);
bh_heap *open_heap_with(struct bh_heap_options options);
/* Asserts that it is sound and has no live block. */
void close_heap(bh_heap *heap);

size_t live_block_count(bh_heap *heap);
/* Takes all that the heap has left, as a list for unfill_heap(). */
void *fill_heap(bh_heap *heap);
void unfill_heap(bh_heap *heap, void *filling);

/* A pattern that depends on the address, so that two owners of one byte are noticed. Accepts NULL. */
void *stamp(void *block, size_t size_bytes);
bool is_stamped(const void *block, size_t size_bytes);

/* Runs `scenario` on heaps whose limit rises in steps, so that each request in turn is the first to fail, and
 * then with each call on the os in turn failing. It returns true if nothing failed. */
void sweep_failures(bool (*scenario)(bh_heap *heap));

#define ASSERT_FAILS(call, failure, error)                                                                   \
    do {                                                                                                     \
        errno = 0;                                                                                           \
        CU_ASSERT((call) == (failure));                                                                      \
        CU_ASSERT_EQUAL(errno, error);                                                                       \
    } while (0)
