#include "fuzz/api/pools/shadow.h"

#include <errno.h>

#define LIVE_MAX_BYTES (16 * MIB)

struct shadow shadow;

bool shadow_begin_call(size_t size_bytes) {
    fuzz_call_count++;
    shadow.refusal_count = shadow.fake.refusal_count;
    errno = EDOM;
    return shadow.block_count < LIVE_SET_CAPACITY && shadow.live.total_bytes + size_bytes <= LIVE_MAX_BYTES;
}

void shadow_check_failure(bool is_allowed) {
    FUZZ_CHECK(errno == ENOMEM, "errno-on-failure", "the error is %d", errno);
    FUZZ_CHECK(is_allowed || shadow.is_limited || shadow.fake.refusal_count > shadow.refusal_count,
               "needless-failure", "nothing was short");
}

void shadow_add(const void *owner, void *start, size_t size_bytes, size_t alignment) {
    FUZZ_TRACE("    %p, %zu bytes", start, size_bytes);
    FUZZ_CHECK((uintptr_t)start % alignment == 0, "misaligned", "%p is not %zu-byte aligned", start,
               alignment);
    live_set_add(&shadow.live, (uintptr_t)start, max_size(size_bytes, 1));
    struct shadow_block *block = &shadow.blocks[shadow.block_count++];
    uint64_t serial = ++shadow.last_serial;
    *block = (struct shadow_block){{start, size_bytes, .seed = (unsigned)serial * 101}, owner, serial};
    contents_fill(&block->contents);
}

struct shadow_block shadow_remove(size_t position) {
    struct shadow_block block = shadow.blocks[position];
    contents_check(&block.contents, block.contents.start, block.contents.size_bytes);
    live_set_remove(&shadow.live, (uintptr_t)block.contents.start);
    shadow.blocks[position] = shadow.blocks[--shadow.block_count];
    return block;
}

void shadow_remove_since(const void *owner, uint64_t serial) {
    for (size_t position = shadow.block_count; position--;)
        if (shadow.blocks[position].owner == owner && shadow.blocks[position].serial > serial)
            shadow_remove(position);
}

static bool stop(void *block, size_t usable_bytes, void *context) {
    (void)block, (void)usable_bytes, (void)context;
    return false;
}

bool heap_is_empty(bh_heap *heap) {
    return bh_heap_walk(heap, stop, NULL);
}
