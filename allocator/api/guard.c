#include "allocator/api/guard.h"

#include "allocator/api/debugger.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* With less, Valgrind would take an address in one block to be near the one before. */
#define GAP_BYTES ((size_t)32)
/* The longer an address stays unused, the later a use after free is still caught. */
#define HELD_MAX_BYTES (16 * MIB)

struct record {
    const void *start;
    size_t asked_bytes;
    struct block block;
    bool is_held;
    bool is_described; /* To the debugger. Not in a caller's memory, which may itself be such a block. */
    struct record *newer;
};

static _Atomic(struct os *) wrapped_os;

static void *guarded_map(struct os *os, void *hint, size_t size_bytes, size_t alignment) {
    void *start = wrapped_os->map(os, hint, size_bytes, alignment);
    if (start)
        debugger_add_mapping(start, size_bytes);
    return start;
}

static void guarded_unmap(struct os *os, void *start, size_t size_bytes) {
    debugger_forget_mapping(start, size_bytes);
    wrapped_os->unmap(os, start, size_bytes);
}

static void *refuse_remap(struct os *os, void *start, size_t old_bytes, size_t new_bytes) {
    (void)os, (void)start, (void)old_bytes, (void)new_bytes;
    return NULL;
}

void guard_wrap_os(struct os *os, struct os *real_os) {
    wrapped_os = real_os;
    os->map = guarded_map;
    os->unmap = guarded_unmap;
    os->remap = refuse_remap;
}

static int compare_records(const void *a, const void *b) {
    uintptr_t first = (uintptr_t)((const struct record *)a)->start;
    uintptr_t second = (uintptr_t)((const struct record *)b)->start;
    return (first > second) - (first < second);
}

static struct record *find(struct guard *guard, const void *block) REQUIRES(guard->lock) {
    struct record **found = tfind(&(struct record){.start = block}, &guard->records, compare_records);
    return found ? *found : NULL;
}

static void give(struct guard *guard, const struct record *record) {
    void *start = (void *)record->start;
    if (record->block.bin == BIN_NONE)
        heap_give_huge(&guard->instance->heap, start, "bh_heap_free");
    else
        heap_give_blocks(&guard->instance->heap, record->block.bin, &start, 1, "bh_heap_free");
}

static void release_oldest(struct guard *guard) REQUIRES(guard->lock) {
    struct record *record = guard->oldest_held;
    guard->oldest_held = record->newer;
    guard->held_bytes -= record->block.size_bytes;
    tdelete(record, &guard->records, compare_records);
    give(guard, record);
    free(record);
}

void guard_release_held(struct guard *guard) {
    lock_acquire(&guard->lock);
    while (guard->oldest_held)
        release_oldest(guard);
    lock_release(&guard->lock);
}

void guard_init(struct guard *guard, struct instance *instance) {
    *guard = (struct guard){.instance = instance};
    lock_init(&guard->lock, instance->heap.space.os);
}

static void forget(void *item) {
    struct record *record = item;
    if (record->is_described && !record->is_held)
        debugger_forget_block(record->start);
    free(record);
}

void guard_destroy(struct guard *guard) {
    tdestroy(guard->records, forget);
}

static void *take(struct guard *guard, const struct caller *caller, struct request request) {
    struct request first_try = request;
    first_try.is_optional = true;
    void *block = request_alloc(caller, first_try);
    if (block)
        return block;
    guard->shortage_count++;
    guard_release_held(guard);
    block = request_alloc(caller, request);
    guard->shortage_count--;
    return block;
}

void *guard_alloc(struct guard *guard, const struct caller *caller, struct request request) {
    struct request padded = request;
    padded.zeroed = false;
    if (!request.is_exact && request.size_bytes <= PTRDIFF_MAX)
        padded.size_bytes += GAP_BYTES;
    struct record *record = malloc(sizeof *record);
    void *block = record ? take(guard, caller, padded) : NULL;
    if (!block) {
        free(record);
        return NULL;
    }
    *record = (struct record){.start = block,
                              .asked_bytes = request.size_bytes,
                              .is_described = !guard->instance->heap.space.only_arena};
    heap_identify(&guard->instance->heap, block, &record->block);
    lock_acquire(&guard->lock);
    bool is_recorded = tsearch(record, &guard->records, compare_records);
    lock_release(&guard->lock);
    if (!is_recorded) {
        give(guard, record);
        free(record);
        return NULL;
    }
    debugger_forbid(block, record->block.size_bytes);
    debugger_allow(block, request.size_bytes);
    if (record->is_described)
        debugger_add_block(block, request.size_bytes);
    return request.zeroed ? memset(block, 0, request.size_bytes) : block;
}

static struct record *require_live(struct guard *guard, const struct caller *caller, const void *address,
                                   enum mistake if_freed) REQUIRES(guard->lock) {
    struct record *record = find(guard, address);
    if (record && !record->is_held)
        return record;
    struct block block;
    enum mistake mistake = heap_identify(&guard->instance->heap, address, &block);
    mistake_report(guard->lock.os, mistake && mistake != MISTAKE_DOUBLE_FREE ? mistake : if_freed,
                   caller->call, address, block.size_bytes);
}

void guard_free(struct guard *guard, const struct caller *caller, void *block) {
    lock_acquire(&guard->lock);
    struct record *record = require_live(guard, caller, block, MISTAKE_DOUBLE_FREE);
    if (record->is_described)
        debugger_forget_block(block);
    debugger_forbid(block, record->block.size_bytes);
    while (guard->oldest_held && guard->held_bytes + record->block.size_bytes > HELD_MAX_BYTES)
        release_oldest(guard);
    record->is_held = true;
    *(guard->oldest_held ? &guard->newest_held->newer : &guard->oldest_held) = record;
    guard->newest_held = record;
    guard->held_bytes += record->block.size_bytes;
    if (guard->shortage_count)
        release_oldest(guard);
    lock_release(&guard->lock);
}

void guard_shrink(struct guard *guard, void *block, size_t size_bytes) {
    lock_acquire(&guard->lock);
    struct record *record = find(guard, block);
    debugger_forbid((char *)block + size_bytes, record->asked_bytes - size_bytes);
    record->asked_bytes = size_bytes;
    lock_release(&guard->lock);
}

size_t guard_size(struct guard *guard, const struct caller *caller, const void *block,
                  enum mistake if_freed) {
    lock_acquire(&guard->lock);
    size_t size_bytes = require_live(guard, caller, block, if_freed)->asked_bytes;
    lock_release(&guard->lock);
    return size_bytes;
}

size_t guard_find_size(struct guard *guard, const void *block) {
    lock_acquire(&guard->lock);
    const struct record *record = find(guard, block);
    size_t size_bytes = record && !record->is_held ? record->asked_bytes : NOT_FOUND;
    lock_release(&guard->lock);
    return size_bytes;
}
