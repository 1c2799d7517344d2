/* Allocating, filling and checking blocks. Each function ends the scenario if it fails. */
#pragma once

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>

#include "tests/contract/harness/scenario.h"

/* C23 has these and older C libraries do not; weak, so that a program links before it is preloaded. */
__attribute__((weak)) void free_sized(void *block, size_t size_bytes);
__attribute__((weak)) void free_aligned_sized(void *block, size_t alignment_bytes, size_t size_bytes);
#ifndef __GLIBC__
int malloc_trim(size_t pad_bytes);
#endif

void *allocate(struct shape shape);
void *allocate_bytes(size_t size_bytes);
bool is_aligned(const void *block, size_t alignment_bytes);

/* A pattern that depends on the offset and the seed. */
void fill(void *block, size_t size_bytes, size_t seed);
bool holds_fill(const void *block, size_t size_bytes, size_t seed);
bool is_zero(const void *block, size_t size_bytes);

/* Makes a block resident, more cheaply than by filling it. */
void touch(void *block, size_t size_bytes);

/* Blocks that hold their own list, so that keeping many takes no other memory. */
struct chain {
    struct chain *next;
};

/* Touched blocks of one size, enough for `total_bytes`. */
struct chain *allocate_chain(size_t size_bytes, size_t total_bytes);
/* Allocates until that fails with ENOMEM, and gives the bytes that it got. */
size_t exhaust(struct chain **chain, size_t size_bytes);
/* The same, and frees them again. */
size_t capacity_bytes(size_t size_bytes);
/* Frees all but one block in `stride`. */
void thin_chain(struct chain *chain, size_t stride);
void free_chain(struct chain *chain);

/* A seeded mix of calls in the three lower tiers, with contents checked. It frees all that it allocates. */
void churn(unsigned seed, size_t step_count);
/* churn(), then a block that grows through every tier. */
void exercise_heap(void);
