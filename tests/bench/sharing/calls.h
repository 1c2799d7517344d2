/* malloc and free on an instance. They have a file of their own so that the fast paths are instrumented. */
#pragma once

#include "allocator/request.h"

void *traced_malloc(const struct caller *caller, size_t size_bytes);
void traced_free(const struct caller *caller, void *block);
