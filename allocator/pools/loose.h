/* Blocks that a pool takes singly from its heap. It lists them, to know them again and to release them. */
#pragma once

#include "allocator/pools/state.h"

/* `index` may be NO_CLASS. NULL if memory is short. A debugger allows only `asked_bytes` of the block. */
void *loose_alloc(struct pool *pool, size_t index, size_t asked_bytes, const char *call);

enum loose_search { LOOSE_OWN_SHELF = 1, LOOSE_ALL_SHELVES = LOOSE_SHELF_COUNT };

/* In these, `sgi_bytes` is the size that the caller names in an SGI pool, and a wrong one stops the program.
 * False means that no loose block starts there. */
bool loose_free(struct pool *pool, void *block, size_t sgi_bytes, enum loose_search search, const char *call);
/* Resizes a large block of an SGI pool to another large size. It sets `resized` only then. */
bool loose_resize(struct pool *pool, void *block, size_t sgi_bytes, size_t new_bytes, void **resized,
                  const char *call);
