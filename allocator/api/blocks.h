/* The slow paths of a bh_heap's blocks: request.h's operations, or under a debugger the guard's. */
#pragma once

#include "allocator/api/registry.h"

/* Under a debugger the process's heap is the debugger's malloc, as it is for the rest of the program. */
bool blocks_are_the_debuggers(const struct bh_heap *heap);

/* Sets errno on failure. */
void *blocks_alloc(struct bh_heap *heap, const char *call, const void *site, struct request request);
/* Ignores NULL. */
void blocks_free(struct bh_heap *heap, void *block, const char *call);
/* `if_freed` is the mistake of passing a freed block. */
size_t blocks_usable_size(struct bh_heap *heap, const void *block, const char *call, enum mistake if_freed);
