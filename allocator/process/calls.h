/* What the malloc family does when the thread's cache cannot serve it. `call` is its name, for messages, and
 * `site` its return address. Those that give a block set errno when they fail. */
#pragma once

#include "allocator/process/process.h"

void *call_malloc(size_t size_bytes, const void *site);
void *call_calloc(size_t size_bytes, const void *site);
void *call_alloc(size_t size_bytes, const void *site, const char *call, size_t alignment);
/* Neither `block` nor `size_bytes` is 0. */
void *call_realloc(void *block, size_t size_bytes, const void *site, const char *call);

/* These accept NULL. */
void call_free(void *block, const char *call);
void call_free_sized(void *block, size_t size_bytes, size_t alignment, const char *call);
size_t call_usable_size(const void *block);
