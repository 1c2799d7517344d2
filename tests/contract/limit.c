/* The hard limit, and the handler that is called before a request fails. */
#include <buddyheap.h>

#include "tests/contract/harness/blocks.h"
#include "tests/contract/harness/process.h"

#define LIMIT_BYTES (64 * MIB)
#define LIMITED .options = "limit=64M"

static void require_most_of_the_limit(size_t got_bytes) {
    REQUIRE_BELOW(got_bytes, LIMIT_BYTES + 1);
    REQUIRE_BELOW(LIMIT_BYTES / 10 * 7, got_bytes);
}

SCENARIO(the_limit_holds_and_the_heap_goes_on_working, LIMITED, .shapes = TIER_SHAPES) {
    require_most_of_the_limit(capacity_bytes(shape.size_bytes));
    churn(1, 1000);
}

SCENARIO(budget_freed_in_one_tier_serves_any_other, LIMITED) {
    static const size_t sizes[] = {500, 10 * MIB, 20 * KIB, MIB, 200, 9 * MIB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        require_most_of_the_limit(capacity_bytes(sizes[i]));
}

SCENARIO(every_call_respects_the_limit, LIMITED, .shapes = TIER_SHAPES) {
    void *block = allocate(shape);
    fill(block, shape.size_bytes, 1);
    void *output = NULL;
    REQUIRE_REFUSED(calloc(LIMIT_BYTES + 1, 1), ENOMEM);
    REQUIRE_REFUSED(aligned_alloc(MIB, LIMIT_BYTES + 1), ENOMEM);
    REQUIRE(posix_memalign(&output, 64, LIMIT_BYTES + 1) == ENOMEM);
    REQUIRE_REFUSED(realloc(opaque(block), LIMIT_BYTES + 1), ENOMEM);
    REQUIRE(holds_fill(block, shape.size_bytes, 1));
    free(block);
}

SCENARIO(a_limit_below_what_is_live_stops_growth_only) {
    struct chain *chain = allocate_chain(MIB, 32 * MIB);
    void *block = allocate_bytes(16 * MIB);
    REQUIRE(bh_configure("limit=8M") == 0);
    REQUIRE_REFUSED(malloc(MIB), ENOMEM);
    block = realloc(block, 12 * MIB);
    REQUIRE(block);
    free(block);
    free_chain(chain);
    free(allocate_bytes(4 * MIB));
}

static void *exhaust_here(void *total) {
    struct chain *chain = NULL;
    *(size_t *)total = exhaust(&chain, 3000);
    return chain;
}

SCENARIO(threads_share_one_limit, LIMITED) {
    pthread_t threads[4];
    size_t got_bytes[COUNT_OF(threads)];
    size_t total_bytes = 0;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = start_thread(exhaust_here, &got_bytes[i]);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        join_thread(threads[i]);
        total_bytes += got_bytes[i];
    }
    require_most_of_the_limit(total_bytes);
}

struct store {
    struct chain *chain;
    size_t call_count;
    size_t last_size_bytes;
};

static bool give_up(size_t size_bytes, void *context) {
    struct store *store = context;
    store->call_count++;
    store->last_size_bytes = size_bytes;
    errno = UNTOUCHED_ERRNO;
    return false;
}

static bool evict_one(size_t size_bytes, void *context) {
    struct store *store = context;
    give_up(size_bytes, store);
    struct chain *victim = store->chain;
    if (!victim)
        return false;
    store->chain = victim->next;
    free(victim);
    return true;
}

SCENARIO(a_handler_that_gives_up_is_called_once, LIMITED, .shapes = TIER_SHAPES) {
    struct store store = {0};
    bh_set_oom_handler(give_up, &store);
    require_most_of_the_limit(exhaust(&store.chain, shape.size_bytes));
    REQUIRE(store.call_count == 1);
    REQUIRE(store.last_size_bytes == shape.size_bytes);

    bh_set_oom_handler(NULL, NULL);
    exhaust(&store.chain, shape.size_bytes);
    REQUIRE(store.call_count == 1);
}

SCENARIO(the_handler_is_called_until_the_request_fits, LIMITED) {
    struct store store = {0};
    exhaust(&store.chain, MIB);
    bh_set_oom_handler(evict_one, &store);
    void *block = allocate_bytes(10 * MIB);
    REQUIRE(store.call_count >= 9 && store.call_count <= 12);
    fill(block, 10 * MIB, 2);
    block = realloc(block, 20 * MIB);
    REQUIRE(block && holds_fill(block, 10 * MIB, 2));
    REQUIRE(store.last_size_bytes == 20 * MIB);
    REQUIRE(calloc(5, MIB) && aligned_alloc(64 * KIB, 5 * MIB));
    REQUIRE(store.chain);

    REQUIRE_REFUSED(malloc(50 * MIB), ENOMEM);
    REQUIRE(!store.chain);
}

SCENARIO(small_blocks_that_the_handler_frees_count, LIMITED) {
    struct store store = {0};
    exhaust(&store.chain, 1000);
    bh_set_oom_handler(evict_one, &store);
    allocate_bytes(MIB);
    REQUIRE_BELOW(store.call_count, 2 * MIB / 1000);
}

static void *fill_cache(void *unused) {
    for (size_t size_bytes = 16; size_bytes <= 64 * KIB; size_bytes += size_bytes / 4)
        free_chain(allocate_chain(size_bytes, 256 * KIB));
    return unused;
}

SCENARIO(caches_are_emptied_before_the_handler_is_called, LIMITED) {
    size_t before_bytes = capacity_bytes(256 * KIB);
    for (int i = 0; i < 16; i++)
        run_in_thread_that_stays(fill_cache, NULL);
    struct store store = {0};
    bh_set_oom_handler(give_up, &store);
    allocate_chain(256 * KIB, before_bytes - MIB);
    REQUIRE(store.call_count == 0);
}

static bool allocate_in_handler(size_t size_bytes, void *context) {
    give_up(size_bytes, context);
    free(allocate_bytes(100));
    REQUIRE_REFUSED(malloc(size_bytes), ENOMEM);
    return false;
}

SCENARIO(a_handler_may_allocate_and_is_not_reentered, LIMITED) {
    struct store store = {0};
    bh_set_oom_handler(allocate_in_handler, &store);
    allocate_bytes(40 * MIB);
    REQUIRE_REFUSED(malloc(40 * MIB), ENOMEM);
    REQUIRE(store.call_count == 1);
}
