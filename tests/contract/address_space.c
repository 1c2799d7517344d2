/* Life under a 256 MiB RLIMIT_AS. */
#include <semaphore.h>
#include <sys/resource.h>

#include "tests/contract/harness/blocks.h"
#include "tests/contract/harness/process.h"

#define LIMIT_BYTES (256 * MIB)
#define PROMISED_BYTES (LIMIT_BYTES / 10 * 6)
#define LIMITED .before_constructors = limit_address_space

static void limit_address_space(void) {
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){LIMIT_BYTES, LIMIT_BYTES}) == 0);
}

SCENARIO(most_of_the_space_is_handed_out_and_the_heap_recovers, LIMITED, .shapes = TIER_SHAPES) {
    REQUIRE_BELOW(PROMISED_BYTES, capacity_bytes(shape.size_bytes));
    exercise_heap();
}

/* Just over a power of two, or over a simple fraction of an arena, is where most is lost. */
SCENARIO(space_freed_in_one_tier_serves_any_other, LIMITED) {
    static const size_t sizes[] = {
        KIB + 1,  16 * MIB,     257,         8 * MIB, 32 * KIB + 1,  8 * MIB + 1, 64 * KIB + 1, 4 * MIB + 1,
        64 * KIB, 11 * MIB + 1, 2 * MIB + 1, 6 * MIB, 128 * KIB + 1, 7 * MIB,     MIB + 1,      16 * MIB,
    };
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t got_bytes = capacity_bytes(sizes[i]);
        if (got_bytes < PROMISED_BYTES)
            fail_at(__FILE__, __LINE__, "only %zu MiB in blocks of %zu bytes", got_bytes / MIB, sizes[i]);
    }
}

static sem_t go;

static void exhaust_every_tier(struct chain **chain) {
    for (size_t size_bytes = 16 * MIB; size_bytes >= 16; size_bytes /= 4)
        exhaust(chain, size_bytes);
}

static void *make_first_call(void *chain) {
    sem_wait(&go);
    REQUIRE_REFUSED(malloc(MIB), ENOMEM);
    exhaust_every_tier(chain);
    free_chain(*(struct chain **)chain);
    exercise_heap();
    return NULL;
}

SCENARIO(a_new_thread_gets_enomem_and_recovers, LIMITED) {
    struct chain *chain = NULL;
    sem_init(&go, false, 0);
    pthread_t thread = start_thread(make_first_call, &chain);
    exhaust_every_tier(&chain);
    sem_post(&go);
    join_thread(thread);
}

SCENARIO(every_call_fails_cleanly_when_space_is_out, LIMITED, .shapes = TIER_SHAPES) {
    void *block = allocate(shape);
    fill(block, shape.size_bytes, 7);
    struct chain *chain = NULL;
    exhaust_every_tier(&chain);
    size_t size_bytes = shape.size_bytes + 40 * MIB;
    REQUIRE_REFUSED(realloc(opaque(block), size_bytes), ENOMEM);
    REQUIRE_REFUSED(calloc(1, size_bytes), ENOMEM);
    REQUIRE_REFUSED(aligned_alloc(MIB, MIB), ENOMEM);
    REQUIRE(holds_fill(block, shape.size_bytes, 7));
    free(block);
}

SCENARIO(shrinking_succeeds_when_space_is_out, LIMITED, .shapes = TIER_SHAPES) {
    void *block = allocate(shape);
    fill(block, shape.size_bytes, 7);
    struct chain *chain = NULL;
    exhaust_every_tier(&chain);
    block = realloc(block, shape.size_bytes / 2);
    REQUIRE(block && holds_fill(block, shape.size_bytes / 2, 7));
    free_sized(block, shape.size_bytes / 2);
}

/* What the thread frees last, and so keeps in its cache, lies all over the heap. */
static void *scatter_cache(void *unused) {
    struct chain *chain = NULL;
    exhaust(&chain, 1000);
    thin_chain(chain, 4000);
    free_chain(chain);
    return unused;
}

SCENARIO(a_blocked_threads_cache_is_emptied_before_failing, LIMITED) {
    run_in_thread_that_stays(scatter_cache, NULL);
    REQUIRE_BELOW(PROMISED_BYTES, capacity_bytes(16 * MIB));
}
