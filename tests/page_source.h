/* A space and a buddy system on the real os, for testing those and the tiers that stand on them. */
#pragma once

#include "allocator/buddy.h"

struct page_source {
    struct os os;
    struct space space;
    struct buddy buddy;
};

/* There is one, which each call starts afresh. */
struct page_source *page_source_reset(size_t arena_bytes, size_t arena_count);

/* No arena if the pages are not to be had. */
struct pages page_source_take(struct page_source *source, size_t page_count);
