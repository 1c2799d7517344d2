/* Making and ending heaps. */
#pragma once

#include "allocator/api/registry.h"

/* bh_heap_create() over an os of the caller's, which must outlive the heap. Such a heap is never guarded, and
 * has no background thread. */
struct bh_heap *lifetime_create_on(struct os *os, const struct bh_heap_options *options);
