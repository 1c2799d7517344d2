/* Every kind of heap, and blocks whose contents can be checked. */
#pragma once

#include "allocator/base.h"
#include "tests/support/test.h"

#include <buddyheap.h>
#include <errno.h>

enum kind { KIND_SHARED = 0, KIND_SINGLE_THREADED = 1, KIND_IN_MEMORY = 2, KIND_COUNT = 4 };

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares its argument.
#define FOR_EACH_KIND(kind) for (unsigned kind = 0; (kind) < KIND_COUNT; (kind)++)
#define FAILS_WITH(error, call) (errno = 0, !(call) && errno == (error))

/* A heap with that limit, or that much memory, which is misaligned and full of junk. One at a time. */
bh_heap *open_heap(unsigned kind, size_t size_bytes, struct bh_heap_options options);
/* Checks it first. */
void close_heap(bh_heap *heap);

size_t count_live(bh_heap *heap);
/* It also makes a guarded heap release the blocks that it holds back. */
size_t free_page_count(bh_heap *heap);
size_t footprint_of(bh_heap *heap);
bool is_filled(const void *block, int byte, size_t size_bytes);
/* From 1 to 2^max_log bytes, each octave as likely as the next. */
size_t random_size(unsigned *seed, unsigned max_log);
