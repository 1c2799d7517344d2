/* What each page of a heap is used for, from the arenas' tables alone. No block's contents are read. */
#pragma once

#include "allocator/instance.h"
#include "allocator/observe/reader.h"

enum page_kind {
    PAGE_CLEAN,
    PAGE_DIRTY,
    PAGE_VACANT, /* A tier has it, but no block is on it. */
    PAGE_METADATA,
    PAGE_SLAB,
    PAGE_FIT,
    PAGE_RUN,
    PAGE_KIND_COUNT,
};

struct page_use {
    uint16_t kind : 3;
    uint16_t out_bytes : 13; /* In blocks that are live or cached. */
};

struct arena_census {
    uintptr_t address;
    size_t page_count;
    struct page_use *pages;
};

struct census {
    struct arena_census *arenas; /* By address. */
    size_t arena_count;
};

/* Leaves out any arena that cannot be read or makes no sense, as one that has just been unmapped does. Takes
 * its pages off `*page_budget`, and gives false if that or memory runs out. It takes no lock. */
bool census_take(struct census *census, struct reader *reader, const struct instance *address,
                 size_t *page_budget);
void census_free(struct census *census);
