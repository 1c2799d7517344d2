#include "allocator/request.h"

#include <string.h>

enum {
    /* Slow paths between two looks at the clock, when they come fast and when they do not. */
    BUSY_POLL_INTERVAL = 32,
    QUIET_POLL_INTERVAL = 4,
};

static struct heap *heap_of(const struct caller *caller) {
    return &caller->instance->heap;
}

static struct os *os_of(const struct caller *caller) {
    return caller->instance->heap.space.os;
}

/* The work that goes by the clock. With no background thread, this is what ticks. */
static NOINLINE void poll_clock(const struct caller *caller) {
    struct heap *heap = heap_of(caller);
    struct cache *cache = caller->cache;
    uint64_t now_ns = os_of(caller)->now_ns(os_of(caller));
    if (cache) {
        cache_enter(cache, caller->call);
        cache_review_budget(cache, now_ns);
        heap_review_home(heap, &cache->home, now_ns);
        cache->poll_countdown =
            now_ns - cache->polled_ns < MILLISECOND_NS ? BUSY_POLL_INTERVAL : QUIET_POLL_INTERVAL;
        cache->polled_ns = now_ns;
        cache_leave(cache);
    }
    if (!PEEK(heap->purging_is_deferred) && !heap->space.only_arena &&
        excess(now_ns, PEEK(heap->ticked_ns)) >= TICK_NS) {
        caches_drain_parked(&caller->instance->caches);
        background_tick(&caller->instance->background, now_ns);
    }
}

/* Large blocks count for more, because a few of them can change a heap a lot. */
static void count_slow_path(const struct caller *caller, size_t size_bytes) {
    if (!caller->cache || (caller->cache->poll_countdown -=
                           (int)min_size(1 + size_bytes / BIN_MAX_BYTES, BUSY_POLL_INTERVAL)) <= 0)
        poll_clock(caller);
}

static void *take_binned(const struct caller *caller, unsigned bin) {
    void *block = NULL;
    if (!caller->cache) {
        heap_take_blocks(heap_of(caller), &(struct zone *){heap_of(caller)->zones[0]}, bin, 0, &block, 1);
        return block;
    }
    cache_enter(caller->cache, caller->call);
    block = cache_alloc(caller->cache, bin, caller->site);
    cache_leave(caller->cache);
    return block;
}

static void *take_run(const struct caller *caller, struct request request, unsigned bin) {
    struct heap *heap = heap_of(caller);
    size_t page_count = pages_for(bin == BIN_RUN ? max_size(request.size_bytes, 1) : bin_bytes(bin));
    struct run_request run = {page_count, pages_for(request.alignment),
                              request.is_growing ? 2 * page_count : 0, bin};
    struct extent written;
    char *block = heap_take_run(heap, caller->cache ? &caller->cache->home : &(struct zone *){heap->zones[0]},
                                run, &written);
    if (block && request.zeroed)
        memset(block + written.first, 0, excess(min_size(written.end, request.size_bytes), written.first));
    return block;
}

static unsigned bin_for_request(const struct heap *heap, struct request request) {
    unsigned bin = request.is_exact ? BIN_RUN : bin_for_aligned(request.size_bytes, request.alignment);
    return bin >= FIRST_PAGE_BIN && bin_bytes(bin) > heap->run_max_bytes ? BIN_RUN : bin;
}

static void *attempt(const struct caller *caller, struct request request) {
    struct heap *heap = heap_of(caller);
    unsigned bin = bin_for_request(heap, request);
    void *block = NULL;
    /* A run knows which of its pages are zero, and can be given room; a cached one is only quicker to get. */
    bool is_better_as_run = request.size_bytes > FIT_MAX_BYTES && (request.zeroed || request.is_growing);
    if (bin != BIN_RUN &&
        (!is_better_as_run || (request.zeroed && caller->cache && PEEK(caller->cache->lists[bin])))) {
        block = take_binned(caller, bin);
        return block && request.zeroed ? memset(block, 0, request.size_bytes) : block;
    }
    if (request.size_bytes <= heap->run_max_bytes && request.alignment <= heap->run_max_bytes)
        block = take_run(caller, request, bin);
    /* Where there is no room for another arena, there may be for the block alone. */
    if (!block && bin == BIN_RUN && !heap->space.only_arena &&
        (request.size_bytes > heap->run_max_bytes / 8 || request.alignment > heap->run_max_bytes))
        block = huge_take(&heap->huge, request.size_bytes, request.alignment, request.zeroed);
    return block;
}

bool request_call_oom_handler(const struct caller *caller, size_t size_bytes) {
    struct instance *instance = caller->instance;
    /* A handler that allocates would otherwise be called again without end. */
    static _Thread_local bool is_in_handler __attribute__((tls_model("initial-exec")));
    if (is_in_handler)
        return false;
    lock_acquire(&instance->caches.lock);
    oom_handler *handler = instance->oom_handler;
    void *context = instance->oom_context;
    lock_release(&instance->caches.lock);
    is_in_handler = true;
    bool should_retry = handler && handler(size_bytes, context);
    is_in_handler = false;
    return should_retry;
}

/* Holes that the caches' blocks leave are tried before a trim breaks them up. */
static COLD void *attempt_harder(const struct caller *caller, struct request request) {
    struct instance *instance = caller->instance;
    do {
        caches_drain_all(&instance->caches, caller->cache, caller->call);
        heap_release_lanes(&instance->heap);
        void *block = attempt(caller, request);
        if (!block) {
            heap_trim(&instance->heap);
            block = attempt(caller, request);
        }
        if (block)
            return block;
    } while (request_call_oom_handler(caller, request.size_bytes));
    instance->failure_count++;
    return NULL;
}

void *request_alloc(const struct caller *caller, struct request request) {
    struct instance *instance = caller->instance;
    if (UNLIKELY(request.size_bytes > PTRDIFF_MAX || request.alignment > PTRDIFF_MAX)) {
        instance->failure_count++;
        return NULL;
    }
    count_slow_path(caller, request.size_bytes);
    if (caller->cache && UNLIKELY(background_is_wanted(&instance->background, caller->cache->polled_ns)))
        background_start(&instance->background, caller->cache, caller->cache->polled_ns);
    void *block = attempt(caller, request);
    return LIKELY(block) || request.is_optional ? block : attempt_harder(caller, request);
}

/* `if_freed` is the mistake of using a freed block in this call. */
INLINE struct block require_live(const struct caller *caller, const void *address, enum mistake if_freed) {
    struct block block;
    enum mistake mistake = heap_identify(heap_of(caller), address, &block);
    if (LIKELY(!mistake) && block.bin != BIN_NONE && block.bin != BIN_RUN &&
        UNLIKELY(free_block_is_tagged(address, caller->instance->caches.secret)))
        mistake = MISTAKE_DOUBLE_FREE;
    if (UNLIKELY(mistake))
        mistake_report(os_of(caller), mistake == MISTAKE_DOUBLE_FREE ? if_freed : mistake, caller->call,
                       address, block.size_bytes);
    return block;
}

static void give(const struct caller *caller, void *address, struct block block) {
    struct cache *cache = caller->cache;
    if (block.bin == BIN_NONE) {
        heap_give_huge(heap_of(caller), address, caller->call);
    } else if (block.bin == BIN_RUN || !cache) {
        heap_give_blocks(heap_of(caller), block.bin, &address, 1, caller->call);
    } else {
        cache_enter(cache, caller->call);
        cache_free(cache, block.bin, address);
        cache_leave(cache);
    }
    count_slow_path(caller, block.size_bytes);
}

INLINE void give_quickly(const struct caller *caller, void *address, struct block block) {
    if (!caller->cache || !cache_try_free_bin(caller->cache, block.bin, address))
        give(caller, address, block);
}

void request_free(const struct caller *caller, void *block) {
    give(caller, block, require_live(caller, block, MISTAKE_DOUBLE_FREE));
}

/* Whether a plain request for this size could have led to this block. */
static bool suits(const struct caller *caller, struct block block, size_t size_bytes) {
    if (size_bytes <= FIT_MAX_BYTES)
        return block.bin == bin_for(size_bytes);
    size_t page_bytes = block.bin == BIN_NONE ? os_of(caller)->page_bytes : PAGE_BYTES;
    return size_bytes <= block.size_bytes && block.size_bytes - size_bytes < size_bytes / 8 + page_bytes &&
           (block.bin == BIN_NONE || block.bin >= FIRST_PAGE_BIN);
}

static bool suits_aligned(const struct caller *caller, struct block block, size_t size_bytes,
                          size_t alignment) {
    if (!is_power_of_two(alignment) || size_bytes > block.size_bytes)
        return false;
    if (block.bin == BIN_NONE || block.bin == BIN_RUN)
        return block.size_bytes - size_bytes <= size_bytes / 8 + os_of(caller)->page_bytes;
    return block.bin == bin_for_aligned(size_bytes, alignment);
}

void request_free_sized(const struct caller *caller, void *block, size_t size_bytes, size_t alignment) {
    struct block found = require_live(caller, block, MISTAKE_DOUBLE_FREE);
    if (UNLIKELY(alignment
                     ? (uintptr_t)block % alignment || !suits_aligned(caller, found, size_bytes, alignment)
                     : !suits(caller, found, size_bytes) &&
                           !(caller->instance->has_oversized_blocks && size_bytes <= found.size_bytes)))
        mistake_report(os_of(caller), MISTAKE_WRONG_SIZE, caller->call, block, found.size_bytes);
    give_quickly(caller, block, found);
}

size_t request_usable_size(const struct caller *caller, const void *block) {
    return require_live(caller, block, MISTAKE_USE_AFTER_FREE).size_bytes;
}

size_t request_good_size(const struct instance *instance, size_t size_bytes) {
    const struct heap *heap = &instance->heap;
    if (size_bytes > PTRDIFF_MAX)
        return 0;
    unsigned bin =
        bin_for_request(heap, (struct request){.size_bytes = size_bytes, .alignment = MIN_ALIGNMENT});
    if (bin != BIN_RUN)
        return bin_bytes(bin);
    return round_up(size_bytes, size_bytes > heap->run_max_bytes ? heap->space.os->page_bytes : PAGE_BYTES);
}

/* Resizes without copying, where the block stays in its tier. */
static void *resize(const struct caller *caller, void *address, struct block block, size_t size_bytes) {
    struct heap *heap = heap_of(caller);
    if (block.bin == BIN_NONE)
        return size_bytes > heap->run_max_bytes ? huge_resize(&heap->huge, address, size_bytes) : NULL;
    unsigned bin =
        bin_for_request(heap, (struct request){.size_bytes = size_bytes, .alignment = MIN_ALIGNMENT});
    bool stays_in_tier = bin >= FIRST_FIT_BIN && block.bin >= FIRST_FIT_BIN &&
                         (bin >= FIRST_PAGE_BIN) == (block.bin >= FIRST_PAGE_BIN);
    if (!stays_in_tier || (bin >= FIRST_PAGE_BIN && size_bytes > heap->run_max_bytes))
        return NULL;
    return heap_resize(heap, address, block.bin, bin,
                       bin == BIN_RUN ? round_up(size_bytes, PAGE_BYTES) : bin_bytes(bin))
               ? address
               : NULL;
}

/* Programs count on shrinking, so with no memory for a smaller block the old one has to do. */
static COLD void *keep_oversized(const struct caller *caller, void *address, struct block block,
                                 size_t size_bytes) {
    void *shrunk = resize(caller, address, block, size_bytes);
    if (shrunk)
        return shrunk;
    caller->instance->has_oversized_blocks = true;
    if (block.bin == BIN_NONE)
        shrunk = huge_resize(&heap_of(caller)->huge, address, size_bytes);
    return shrunk ? shrunk : address;
}

void *request_realloc(const struct caller *caller, void *block, size_t size_bytes) {
    struct block old = require_live(caller, block, MISTAKE_USE_AFTER_FREE);
    if (suits(caller, old, size_bytes))
        return block;
    struct request request = {size_bytes, MIN_ALIGNMENT, .is_growing = size_bytes > old.size_bytes};
    /* Small steps become steps of a sixteenth, as the bins make them for smaller blocks, so growth is linear.
     */
    if (request.is_growing && old.size_bytes >= BIN_MAX_BYTES && !space_is_tight(&heap_of(caller)->space) &&
        !heap_of(caller)->space.only_arena)
        request.size_bytes = max_size(size_bytes, old.size_bytes + old.size_bytes / 16);
    void *moved = NULL;
    if (min_size(old.size_bytes, size_bytes) >= RESIZE_MIN_BYTES && size_bytes <= PTRDIFF_MAX &&
        (moved = resize(caller, block, old, request.size_bytes)))
        return moved;
    if (caller->cache)
        moved = cache_try_alloc_diverted(caller->cache, size_bytes, caller->site);
    if (!moved && request.size_bytes > size_bytes)
        moved = attempt(caller, request);
    request.size_bytes = size_bytes;
    if (!moved && !request.is_growing && !(moved = attempt(caller, request)))
        return keep_oversized(caller, block, old, size_bytes);
    if (!moved && !(moved = request_alloc(caller, request)))
        /* Memory has been freed for the attempt, and resizing needs less of it than a copy does. */
        return size_bytes <= PTRDIFF_MAX ? resize(caller, block, old, size_bytes) : NULL;
    memcpy(moved, block, min_size(old.size_bytes, size_bytes));
    give_quickly(caller, block, old);
    return moved;
}
