/* The shadow model of the malloc family. It knows the contract and nothing of any allocator.
 *
 * It makes each call through a table of functions and checks overlap, alignment, contents,
 * zeroing, usable size and errno. model_ops.h turns an input into these calls.
 *
 * Invariants:
 *  - `live` holds the usable bytes of exactly the blocks that the program may touch. A block leaves
 *    it before free or realloc is called, and joins it after the call returns.
 *  - A cell is empty, live, or in a call. So threads that take turns may share one model, and may
 *    switch anywhere inside the allocator.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "fuzz/harness/differences.h"
#include "fuzz/harness/live_set.h"

struct model_allocator {
    void *context; /* the first argument of every function below */

    void *(*malloc)(void *context, size_t size);
    void (*free)(void *context, void *block);
    size_t (*usable_size)(void *context, void *block);

    /* Optional. Operations that need a missing one do nothing. */
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *block, size_t size);
    void *(*reallocarray)(void *context, void *block, size_t count, size_t size);
    void *(*aligned_alloc)(void *context, size_t alignment, size_t size);
    void *(*memalign)(void *context, size_t alignment, size_t size);
    int (*posix_memalign)(void *context, void **block, size_t alignment, size_t size);
    void (*trim)(void *context);

    /* Optional. Plain free stands in for a missing one. */
    void (*free_sized)(void *context, void *block, size_t size);
    void (*free_aligned_sized)(void *context, void *block, size_t alignment, size_t size);

    /* Optional. Asked after a failure: was there a cause, such as an injected fault or a limit?
     * Without one, the failure is a finding. */
    bool (*may_fail)(void *context, size_t size);
    /* Optional. Told of each write that the model makes into a block. */
    void (*on_write)(void *context, void *start, size_t size_bytes);

    size_t max_size_bytes;      /* of one request */
    size_t max_alignment_bytes; /* a power of two */
    size_t max_live_bytes;      /* requests that would pass this are skipped */
    unsigned differences;       /* the promises that this allocator is excused: enum difference */
};

enum model_call {
    MODEL_MALLOC,
    MODEL_CALLOC,
    MODEL_REALLOC,
    MODEL_REALLOCARRAY,
    MODEL_ALIGNED_ALLOC,
    MODEL_MEMALIGN,
    MODEL_POSIX_MEMALIGN,
};

struct model_request {
    enum model_call call;
    size_t size;
    size_t factor; /* calloc's and reallocarray's count, or the alignment; otherwise unused */
};

struct model_block {
    unsigned char *start;
    size_t size_bytes; /* as last requested */
    size_t usable_bytes;
    size_t alignment_bytes; /* 0 unless it came from an aligned call */
    enum model_call call;
    unsigned seed;
};

enum { MODEL_CELLS = LIVE_SET_CAPACITY, MODEL_NO_CELL = MODEL_CELLS };

/* Too big for a stack: make it static. */
struct model {
    struct model_allocator allocator;
    struct live_set live;
    size_t requested_bytes; /* the sum of the live blocks' size_bytes */
    unsigned call_count;
    size_t sampled_page_count;
    /* Past either of these bulk operations do nothing, which keeps every input quick. */
    unsigned call_budget;
    size_t page_budget;
    uint64_t empty_cells[MODEL_CELLS / 64];
    uint64_t live_cells[MODEL_CELLS / 64];
    struct model_block cells[MODEL_CELLS]; /* the trace calls cell 7 "p7" */
};

void model_init(struct model *model, const struct model_allocator *allocator);

static inline bool model_is_within_budget(const struct model *model) {
    return model->call_count < model->call_budget && model->sampled_page_count < model->page_budget;
}

/* The first such cell at or after `from`, wrapping around, or MODEL_NO_CELL. */
size_t model_empty_cell(const struct model *model, size_t from);
size_t model_live_cell(const struct model *model, size_t from);

/* Makes any request, valid or not, and checks the outcome. `cell` is empty, or for the two realloc
 * calls may be live. True if the request gave a block. */
bool model_request(struct model *model, size_t cell, struct model_request request);

/* Frees a live cell's block, or NULL if `cell` is MODEL_NO_CELL. */
void model_free(struct model *model, size_t cell, bool sized);

/* Checks the contents and usable size of every live block. */
void model_check_all(struct model *model);

/* Frees every live block. End each input with it. */
void model_free_all(struct model *model);
