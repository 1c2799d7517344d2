/* A heap, as pools and regions take memory from it. None of these calls changes errno. */
#pragma once

#include "allocator/api/blocks.h"

/* Fails at once when memory is short: the caller may have other ways, and then comes to source_relieve(). */
void *source_take(struct bh_heap *heap, size_t size_bytes, size_t alignment, const char *call);
/* The same, after all that the heap and its handler can do. */
void *source_insist(struct bh_heap *heap, size_t size_bytes, size_t alignment, const char *call);
void source_give(struct bh_heap *heap, void *block, const char *call);

/* One step of a request's struggle for memory. `is_trimmed` starts false. Steps take turns at trimming the
 * heap and calling its handler, which may free into the very pool that is asking. False when it is over. */
bool source_relieve(struct bh_heap *heap, bool *is_trimmed, size_t size_bytes, const char *call);
void source_count_failure(struct bh_heap *heap);

/* The heap's limit or its caller's memory; SIZE_MAX if it has neither. */
size_t source_capacity_bytes(struct bh_heap *heap);
/* Whether ASan or Valgrind watches its blocks. */
bool source_is_watched(struct bh_heap *heap);
/* What it is to free into a pool an address that the pool knows nothing of. */
enum mistake source_diagnose(struct bh_heap *heap, const void *address);
