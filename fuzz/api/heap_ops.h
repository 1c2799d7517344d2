/* The operations on one bh_heap: the shadow model's calls, and batches, pages, moves and walks. */
#pragma once

#include "fuzz/fake_os.h"
#include "fuzz/harness/input.h"
#include "fuzz/harness/model.h"

#include <buddyheap.h>

struct heap_plan {
    struct bh_heap_options options;
    size_t capacity_bytes; /* The limit or the memory; 0 for neither. */
    char *memory;          /* To free once the heap has ended. */
};

extern struct model heap_model;

/* From three setup bytes: the kind and the fit policy, the size, and the memory's misalignment. */
struct heap_plan heap_ops_plan(const uint8_t bytes[static 3]);
/* `fake` says which failures had a cause. */
void heap_ops_open(bh_heap *heap, size_t capacity_bytes, const struct fake_os *fake);
/* False for a code that is not one of these. */
bool heap_ops_step(const struct fuzz_op *op);
/* Compares a walk with the model, and checks the heap's invariants. */
void heap_ops_check(void);
