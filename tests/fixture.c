#include "tests/fixture.h"

#include "allocator/observe/usage.h"

struct fake_os fake;
struct instance instance;

void reset_os(size_t page_bytes) {
    if (fake.reservation)
        fake_os_destroy(&fake);
    fake_os_init(&fake, page_bytes);
    memset(&instance, 0, sizeof instance);
}

void reset_instance(void) {
    reset_os(PAGE_BYTES);
    ASSERT(instance_init(&instance, &fake.os, ARENA_ALIGNMENT));
}

struct caller attach(void) {
    fake.thread_id++;
    struct caller caller = {.instance = &instance, .cache = caches_attach(&instance.caches), .call = "test"};
    ASSERT(caller.cache);
    return caller;
}

void *try_allocate(const struct caller *caller, size_t size_bytes) {
    void *block = caller->cache ? cache_try_alloc(caller->cache, size_bytes, caller->site) : NULL;
    return block ? block
                 : request_alloc(caller,
                                 (struct request){.size_bytes = size_bytes, .alignment = MIN_ALIGNMENT});
}

void *allocate(const struct caller *caller, size_t size_bytes) {
    void *block = try_allocate(caller, size_bytes);
    ASSERT(block);
    return block;
}

void release(const struct caller *caller, void *block) {
    /* The fast path takes all that lies in an arena's aligned stretch to be the arena's. */
    bool has_fast_path = caller->cache && instance.heap.space.arena_bytes == ARENA_ALIGNMENT;
    if (!has_fast_path || !cache_try_free(caller->cache, block))
        request_free(caller, block);
}

struct chain *allocate_chain(const struct caller *caller, size_t size_bytes, size_t total_bytes) {
    struct chain *chain = NULL;
    for (size_t got_bytes = 0; got_bytes < total_bytes; got_bytes += size_bytes) {
        struct chain *block = allocate(caller, size_bytes);
        block->next = chain;
        chain = block;
    }
    return chain;
}

size_t exhaust(const struct caller *caller, struct chain **chain, size_t size_bytes) {
    size_t got_bytes = 0;
    for (struct chain *block; (block = try_allocate(caller, size_bytes)); got_bytes += size_bytes) {
        block->next = *chain;
        *chain = block;
    }
    return got_bytes;
}

void release_chain(const struct caller *caller, struct chain *chain) {
    for (struct chain *next; chain; chain = next) {
        next = chain->next;
        release(caller, chain);
    }
}

void *take_run(size_t size_bytes) {
    struct zone *home = instance.heap.zones[0];
    struct run_request request = {.page_count = pages_for(size_bytes), .alignment_pages = 1, .bin = BIN_RUN};
    void *run = heap_take_run(&instance.heap, &home, request, &(struct extent){0});
    ASSERT(run);
    return run;
}

void give_run(void *run) {
    heap_give_blocks(&instance.heap, BIN_RUN, &run, 1, "test");
}

size_t footprint_bytes(void) {
    return instance.heap.space.footprint_bytes;
}

size_t cached_block_count(void) {
    struct usage usage;
    usage_read(&instance, &usage);
    size_t total_count = 0;
    for (unsigned bin = 0; bin < BIN_COUNT; bin++)
        total_count += usage.cached_counts[bin];
    return total_count;
}

static bool count_block(void *block, size_t size_bytes, void *count) {
    (void)block, (void)size_bytes;
    ++*(size_t *)count;
    return true;
}

size_t out_block_count(void) {
    size_t count = 0;
    heap_walk(&instance.heap, count_block, &count);
    return count;
}

uint64_t pass_time(uint64_t duration_ns) {
    fake.now_ns += duration_ns;
    return fake.now_ns;
}

bool tick_for(uint64_t duration_ns) {
    bool has_work = true;
    for (uint64_t passed_ns = 0; passed_ns < duration_ns; passed_ns += TICK_NS)
        has_work = heap_tick(&instance.heap, pass_time(TICK_NS));
    return has_work;
}

bool is_filled(const void *block, size_t size_bytes, int byte) {
    const unsigned char *bytes = block;
    return !size_bytes || (bytes[0] == byte && memcmp(bytes, bytes + 1, size_bytes - 1) == 0);
}

bool dies_with(void (*body)(void *), void *argument, const char *text) {
    return check_says(fake_os_catch(&fake, body, argument), text);
}
