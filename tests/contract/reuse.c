/* Memory is used again, whichever thread freed it, and growing a block does not multiply it. */
#include <limits.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "tests/contract/harness/blocks.h"
#include "tests/contract/harness/process.h"

static void *use_a_few_sizes(void *unused) {
    for (size_t size_bytes = 24; size_bytes < 100 * KIB; size_bytes *= 7)
        free_chain(allocate_chain(size_bytes, 1));
    return unused;
}

static void require_threads_leave_nothing(void *(*body)(void *), size_t count) {
    for (size_t i = 0; i < 200; i++)
        run_in_thread(body, NULL);
    size_t baseline_bytes = resident_bytes();
    size_t baseline_mapped_bytes = mapped_bytes();
    for (size_t done = 0; done < count;) {
        /* Several at a time, so that a loaded machine's wake-up delays overlap. */
        pthread_t threads[16];
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            threads[i] = start_thread(body, NULL);
        for (size_t i = 0; i < COUNT_OF(threads); i++, done++)
            join_thread(threads[i]);
    }
    REQUIRE_BELOW(resident_bytes(), baseline_bytes + 4 * MIB);
    REQUIRE_BELOW(mapped_bytes(), baseline_mapped_bytes + 128 * MIB);
}

SCENARIO(short_threads_leave_nothing_behind) {
    require_threads_leave_nothing(use_a_few_sizes, 20000);
}

static pthread_key_t key;

static void allocate_in_last_round(void *value) {
    static _Thread_local int round;
    if (++round < PTHREAD_DESTRUCTOR_ITERATIONS)
        pthread_setspecific(key, value);
    else
        use_a_few_sizes(NULL);
}

static void *set_value(void *unused) {
    pthread_setspecific(key, &key);
    return unused;
}

SCENARIO(threads_that_first_allocate_in_their_last_destructor_leave_nothing_behind) {
    use_a_few_sizes(NULL);
    REQUIRE(pthread_key_create(&key, allocate_in_last_round) == 0);
    require_threads_leave_nothing(set_value, 5000);
}

#define JOB_BYTES (32 * MIB)

static void *do_job(void *shape) {
    free_chain(allocate_chain(((struct shape *)shape)->size_bytes, JOB_BYTES));
    return NULL;
}

SCENARIO(workers_that_take_turns_share_memory, .shapes = TIER_SHAPES) {
    size_t baseline_bytes = resident_bytes();
    for (int i = 0; i < 5; i++)
        run_in_thread_that_stays(do_job, &shape);
    REQUIRE_BELOW(peak_resident_bytes(), baseline_bytes + JOB_BYTES * 3 / 2);
}

#define PARCEL_BYTES (512 * KIB)

enum { QUEUE_LENGTH = 16, PARCEL_COUNT = 256 };

static struct chain *queue[QUEUE_LENGTH];
static sem_t filled_places, empty_places;

static void *consume(void *unused) {
    for (size_t i = 0; i < PARCEL_COUNT; i++) {
        sem_wait(&filled_places);
        free_chain(queue[i % QUEUE_LENGTH]);
        sem_post(&empty_places);
    }
    return unused;
}

SCENARIO(a_producer_and_a_consumer_hold_little_more_than_their_queue, .shapes = TIER_SHAPES,
         .max_size_bytes = PARCEL_BYTES) {
    size_t baseline_bytes = resident_bytes();
    sem_init(&filled_places, false, 0);
    sem_init(&empty_places, false, QUEUE_LENGTH);
    pthread_t consumer = start_thread(consume, NULL);
    for (size_t i = 0; i < PARCEL_COUNT; i++) {
        sem_wait(&empty_places);
        queue[i % QUEUE_LENGTH] = allocate_chain(shape.size_bytes, PARCEL_BYTES);
        sem_post(&filled_places);
    }
    join_thread(consumer);
    REQUIRE_BELOW(peak_resident_bytes(), baseline_bytes + 2 * PARCEL_BYTES * QUEUE_LENGTH);
}

static void require_few_mappings(size_t size_bytes, size_t total_bytes) {
    size_t bound = mapping_count() + 300 * total_bytes / GIB;
    struct chain *chain = NULL;
    for (size_t got_bytes = 0; got_bytes < total_bytes; got_bytes += size_bytes) {
        struct chain *block = allocate_bytes(size_bytes);
        block->next = chain;
        chain = block;
    }
    REQUIRE_BELOW(mapping_count(), bound);
    thin_chain(chain, 2 + 16 * KIB / size_bytes);
    malloc_trim(0);
    REQUIRE_BELOW(mapping_count(), bound);
}

SCENARIO(holes_add_no_mappings, .shapes = TIER_SHAPES) {
    require_few_mappings(shape.size_bytes, shape.size_bytes < 64 * KIB ? 128 * MIB : GIB);
}

SCENARIO(the_smallest_huge_blocks_take_few_mappings) {
    require_few_mappings(8 * MIB + 1, GIB);
}

/* Counts the bytes that moves could have copied, as time itself is too noisy to assert on. */
static void require_linear_growth(size_t final_bytes, bool with_obstacles) {
    size_t moved_bytes = 0;
    size_t *block = NULL;
    for (size_t count = 1; count * sizeof *block <= final_bytes; count++) {
        void *before = opaque(block);
        size_t usable_bytes = malloc_usable_size(block);
        if (with_obstacles && count * sizeof *block > usable_bytes)
            allocate_bytes(usable_bytes + 1);
        block = realloc(block, count * sizeof *block);
        REQUIRE(block);
        moved_bytes += block == before ? 0 : count * sizeof *block;
        REQUIRE_BELOW(moved_bytes, 32 * count * sizeof *block + MIB);
        block[count - 1] = count;
    }
    for (size_t i = 0; i < final_bytes / sizeof *block; i++)
        REQUIRE(block[i] == i + 1);
    free(block);
}

SCENARIO(growing_8_bytes_at_a_time_is_linear) {
    require_linear_growth(24 * MIB, false);
}

SCENARIO(growing_8_bytes_at_a_time_is_linear_among_other_blocks) {
    require_linear_growth(4 * MIB, true);
}

SCENARIO(doubling_a_huge_block_does_not_double_rss) {
    size_t baseline_bytes = resident_bytes();
    char *block = allocate_bytes(64 * MIB);
    fill(block, 64 * MIB, 5);
    for (size_t size_bytes = 128 * MIB; size_bytes <= 512 * MIB; size_bytes *= 2) {
        block = realloc(block, size_bytes);
        REQUIRE(block);
    }
    REQUIRE(holds_fill(block, 64 * MIB, 5));
    REQUIRE_BELOW(peak_resident_bytes(), baseline_bytes + 72 * MIB);
    free(block);
}

SCENARIO(a_huge_block_grows_after_the_program_has_split_its_mapping) {
    char *block = allocate((struct shape){16 * MIB, 64 * KIB});
    fill(block, 16 * MIB, 6);
    REQUIRE(madvise(block + MIB, MIB, MADV_DONTDUMP) == 0);
    block = realloc(block, 100 * MIB);
    REQUIRE(block && holds_fill(block, 16 * MIB, 6));
    free(block);
}

SCENARIO(freed_aligned_blocks_are_reused) {
    free(allocate_bytes(1));
    size_t baseline_bytes = resident_bytes();
    size_t baseline_mapped_bytes = mapped_bytes();
    for (size_t alignment_bytes = 32; alignment_bytes <= 64 * MIB; alignment_bytes *= 2) {
        for (int i = 0; i < 500; i++) {
            size_t size_bytes = i % 2 ? 100 : 40 * KIB;
            void *block = allocate((struct shape){size_bytes, alignment_bytes});
            touch(block, size_bytes);
            /* A small survivor, to split the hole if it can. */
            allocate_bytes(24);
            free(block);
        }
    }
    REQUIRE_BELOW(peak_resident_bytes(), baseline_bytes + 8 * MIB);
    REQUIRE_BELOW(mapped_bytes(), baseline_mapped_bytes + 256 * MIB);
}
