/* Real threads on the real os, all on one instance. It is meant for TSan. */
#include <pthread.h>

#include "allocator/os_linux.h"
#include "tests/fixture.h"

enum { WORKER_COUNT = 4, LIFE_COUNT = 6, STEP_COUNT = 2500, SHELF_COUNT = 512 };

static struct os os;
static _Atomic(size_t *) shelves[SHELF_COUNT];
static atomic_size_t fault_count, refusal_count, running_count;
static uint64_t (*real_now_ns)(struct os *os);
static void (*real_wait)(struct os *os, atomic_uint *word, unsigned expected, uint64_t timeout_ns);

/* Time runs fast, so that ticks, decay and idle caches all come about within a short test. */
enum { TIME_FACTOR = 100 };

static uint64_t fast_now_ns(struct os *self) {
    return real_now_ns(self) * TIME_FACTOR;
}

static void fast_wait(struct os *self, atomic_uint *word, unsigned expected, uint64_t timeout_ns) {
    real_wait(self, word, expected, timeout_ns == OS_FOREVER ? timeout_ns : timeout_ns / TIME_FACTOR);
}

static void sleep_ticks(unsigned count) {
    atomic_uint never = 0;
    os.wait(&os, &never, 0, count * TICK_NS);
}

/* A block has its word count in its first and last word. */
static size_t *marked(size_t *block, size_t word_count) {
    if (block)
        block[0] = block[word_count - 1] = word_count;
    refusal_count += !block;
    return block;
}

static void discard(const struct caller *caller, size_t *block) {
    if (block) {
        fault_count += block[block[0] - 1] != block[0];
        release(caller, block);
    }
}

/* Blocks pass between threads through the shelves. Sizes drift, so that slabs go sparse and change bin. */
static void step(const struct caller *caller, unsigned *seed, size_t phase) {
    size_t word_count = random_below(seed, 4) ? 2 + phase % 16 * 8 : random_magnitude(seed, 17);
    size_t *block = marked(try_allocate(caller, word_count * sizeof *block), word_count);
    block = atomic_exchange(&shelves[random_below(seed, SHELF_COUNT)], block);
    if (block && !random_below(seed, 8)) {
        size_t old_count = block[0], *moved = request_realloc(caller, block, word_count * sizeof *block);
        fault_count += moved && moved[0] != old_count;
        block = marked(moved, word_count) ? moved : block;
    }
    discard(caller, block);
}

static void *work(void *number) {
    unsigned seed = (unsigned)(uintptr_t)number;
    for (int life = 0; life < LIFE_COUNT; life++) {
        struct caller caller = {&instance, caches_attach(&instance.caches), "test", number};
        for (size_t i = 0; i < STEP_COUNT; i++) {
            step(&caller, &seed, i / 200);
            if (i % 1000 == 999)
                sleep_ticks(8);
        }
        if (caller.cache)
            instance_detach(&instance, caller.cache);
    }
    running_count--;
    return NULL;
}

/* What other calls do to a heap that is in use. */
static void interfere(unsigned round) {
    sleep_ticks(5);
    cached_block_count();
    heap_set_fit_policy(&instance.heap, (enum fit_policy)(round % 3));
    if (round % 4 == 0)
        instance_trim(&instance, NULL, "test");
    if (round % 16 == 0)
        fault_count += !check_says(heap_check(&instance.heap), NULL);
    instance_before_fork(&instance);
    instance_after_fork_in_parent(&instance);
}

static void stress(bool has_background, size_t arena_bytes, size_t limit_bytes) {
    os_linux_init(&os);
    os.cpu_count = WORKER_COUNT;
    real_now_ns = os.now_ns;
    real_wait = os.wait;
    os.now_ns = fast_now_ns;
    os.wait = fast_wait;
    memset(&instance, 0, sizeof instance);
    ASSERT(instance_init(&instance, &os, arena_bytes));
    instance_allow_background(&instance, has_background);
    instance_set_limit(&instance, NULL, limit_bytes);
    fault_count = refusal_count = 0;
    running_count = WORKER_COUNT;

    pthread_t threads[WORKER_COUNT];
    for (uintptr_t i = 0; i < WORKER_COUNT; i++)
        ASSERT(pthread_create(&threads[i], NULL, work, (void *)(i + 1)) == 0);
    for (unsigned round = 0; running_count; round++)
        interfere(round);
    for (size_t i = 0; i < WORKER_COUNT; i++)
        pthread_join(threads[i], NULL);

    for (size_t i = 0; i < SHELF_COUNT; i++)
        discard(&(struct caller){.instance = &instance, .call = "test"}, atomic_exchange(&shelves[i], NULL));
    instance_trim(&instance, NULL, "test");
    CU_ASSERT(fault_count == 0 && (refusal_count > 0) == (limit_bytes != SIZE_MAX));
    CU_ASSERT(out_block_count() == 0 && footprint_bytes() == 0);
    CU_ASSERT(instance.heap.space.peak_bytes <= limit_bytes);
    ASSERT_SOUND(instance_check(&instance, NULL));
    instance_destroy(&instance);
}

TEST(with_a_background_thread) {
    stress(true, ARENA_ALIGNMENT, SIZE_MAX);
}

TEST(without_one_and_with_arenas_that_come_and_go) {
    stress(false, 2 * MIB, SIZE_MAX);
}

TEST(at_a_limit) {
    stress(true, ARENA_ALIGNMENT, 3 * MIB);
}
