/* The shadow model of pools and regions: the blocks that the program holds, their places and their contents.
 */
#pragma once

#include "fuzz/fake_os.h"
#include "fuzz/harness/contents.h"
#include "fuzz/harness/input.h"
#include "fuzz/harness/report.h"

#include <buddyheap/pools.h>
#include <buddyheap/regions.h>

struct shadow_block {
    struct contents contents;
    const void *owner;
    uint64_t serial; /* Rises with each block, cleanup and mark. */
};

struct shadow {
    struct fake_os fake;
    bh_heap *heap;
    bool is_limited;
    bool is_debugged; /* Every pool is then checked. */
    struct live_set live;
    uint64_t last_serial;
    size_t refusal_count; /* The fake os's, when the present call began. */
    size_t block_count;
    struct shadow_block blocks[LIVE_SET_CAPACITY];
};

extern struct shadow shadow;

/* Whether the model has room for such a block. If so, a call may begin. */
bool shadow_begin_call(size_t size_bytes);
/* After a call that failed: there must have been a cause. `is_allowed` is one that the caller knows of. */
void shadow_check_failure(bool is_allowed);
void shadow_add(const void *owner, void *start, size_t size_bytes, size_t alignment);
/* Checks a block and forgets it. The last one takes its place. */
struct shadow_block shadow_remove(size_t position);
/* The same for all of an owner's blocks after `serial`. */
void shadow_remove_since(const void *owner, uint64_t serial);
/* Whether a walk finds no live block. */
bool heap_is_empty(bh_heap *heap);

/* Each piece's operations, and the end of an input. */
enum { POOL_CODE_COUNT = 160 };
extern const struct fuzz_operation pool_operations[], region_operations[];
void destroy_pools(void);
void destroy_regions(void);
/* Makes a mistake with a pool's block, if one suits, and expects its name. The pools are then left to the
 * heap. */
bool commit_pool_mistake(unsigned choice);
