/* Timed workloads that differ from speed.c in size mix, lifetime, free order and thread count. Each sets
 * its own thread count; most run on the main thread of a process that never starts another. */
#include "tests/bench/timed.h"

/* One size, freed oldest first: a message queue. */
static void *fifo(void *thread) {
    enum { DEPTH = 50000 };
    void **ring = scratch(DEPTH * sizeof *ring);
    for (size_t lap = 0; lap < 300; lap++)
        for (size_t i = 0; i < DEPTH; i++)
            drop(ring[i]), ring[i] = stamped(malloc(72));
    return thread;
}

/* Batches too big for any thread cache, freed in random order. */
static void *shuffled(void *thread) {
    enum { BATCH = 100000 };
    uint64_t rng = rng_for(thread);
    void **held = scratch(BATCH * sizeof *held);
    for (size_t round = 0; round < 30; round++) {
        for (size_t i = 0; i < BATCH; i++)
            held[i] = stamped(malloc(between(&rng, 16, 512)));
        for (size_t left = BATCH; left; left--) {
            size_t i = below(&rng, left);
            drop(held[i]);
            held[i] = held[left - 1];
        }
    }
    return NULL;
}

/* The heap swings between empty and 32 MiB, with another size each time: memory must change hands. */
static void *phases(void *thread) {
    uint64_t rng = rng_for(thread);
    void **held = scratch(32 * MiB / 64 * sizeof *held);
    for (unsigned phase = 0; phase < 48; phase++) {
        size_t size = octaves(&rng, 6 + phase % 8, 7 + phase % 8), count = 32 * MiB / size;
        for (size_t i = 0; i < count; i++)
            held[i] = stamped(memset(checked(malloc(size)), 1, size));
        for (size_t i = 0; i < count; i++)
            drop(held[i]);
    }
    return NULL;
}

/* Lifetimes spread over five orders of magnitude, and a few exact sizes, as in an interpreter. */
static void *lifetimes(void *thread) {
    static const uint16_t sizes[] = {24, 24, 32, 32, 32, 48, 56, 56, 64, 80, 104, 136, 232, 360, 640, 1176};
    uint64_t rng = rng_for(thread);
    void **slots = scratch(((size_t)1 << 18) * sizeof *slots);
    for (size_t step = 0; step < 8000000; step++) {
        size_t i = octaves(&rng, 0, 18);
        drop(slots[i]);
        slots[i] = stamped(malloc(sizes[below(&rng, COUNT(sizes))]));
    }
    return NULL;
}

/* I/O buffers of a power of two plus a header, which are written and then trimmed to what was read. */
static void *trimmed(void *thread) {
    enum { SLOTS = 2000 };
    uint64_t rng = rng_for(thread);
    char **slots = scratch(SLOTS * sizeof *slots);
    for (size_t step = 0; step < 1500000; step++) {
        size_t i = below(&rng, SLOTS), used = octaves(&rng, 5, 12);
        char *buffer = memset(checked(malloc((4096u << below(&rng, 5)) + 24)), 7, used);
        free(slots[i]);
        slots[i] = checked(realloc(buffer, used));
        if (slots[i][used - 1] != 7)
            fail("realloc lost data");
    }
    return NULL;
}

/* Hash tables from calloc that are then used all over, so that untouched pages save nothing. */
static void *zeroed_dense(void *thread) {
    void *slots[64] = {0};
    uint64_t rng = rng_for(thread);
    for (size_t step = 0; step < 12000; step++) {
        size_t i = below(&rng, COUNT(slots)), size = octaves(&rng, 10, 21);
        drop(slots[i]);
        char *table = checked(calloc(1, size));
        for (size_t at = 0; at < size; at += 256)
            if (table[at]++)
                fail("calloc returned dirty memory");
        slots[i] = stamped(table);
    }
    return NULL;
}

static void *huge(void *thread) {
    return churn(thread, 3, 40, 23, 27), NULL;
}

/* A vector doubles to 128 MiB and is dropped. */
static void *doubling(void *thread) {
    for (size_t round = 0; round < 3; round++) {
        char *data = NULL;
        for (size_t size = 4096; size <= 128 * MiB; size *= 2) {
            data = checked(realloc(data, size));
            if (size > 4096 && data[size / 2 - 1] != 7)
                fail("realloc lost data");
            touch_pages(data, size / 2, size);
            data[size - 1] = 7;
        }
        free(data);
    }
    return thread;
}

static void *main_small(void *thread) {
    return churn(thread, 4000, 15000000, 3, 8), NULL;
}
static void *main_mid(void *thread) {
    return churn(thread, 10000, 2000000, 8, 15), NULL;
}
static void *main_large(void *thread) {
    return churn(thread, 100, 6000, 15, 23), NULL;
}

/* The same work in all, split over many threads that share nothing. */
static void *private_8(void *thread) {
    return churn(thread, 2000, 16000000 / 8, 4, 11), NULL;
}
static void *private_64(void *thread) {
    return churn(thread, 2000, 16000000 / 64, 4, 11), NULL;
}

/* Threads replace the values of one table, so that nearly every free is of another thread's block. */
static void share(void *thread, size_t steps) {
    static _Atomic(void *) table[50000];
    uint64_t rng = rng_for(thread);
    for (size_t step = 0; step < steps; step++) {
        void *value = stamped(malloc(octaves(&rng, 4, 12)));
        drop(atomic_exchange(&table[below(&rng, COUNT(table))], value));
    }
}

static void *shared_8(void *thread) {
    return share(thread, 4000000 / 8), NULL;
}
static void *shared_64(void *thread) {
    return share(thread, 4000000 / 64), NULL;
}

/* Times replacements in a live set that is already built, so that only the set's size differs. */
static void replace(size_t count, size_t steps, unsigned low, unsigned high) {
    uint64_t rng = rng_for(NULL);
    void **slots = scratch(count * sizeof *slots);
    for (size_t step = 0; step < 2 * count + steps; step++) {
        if (step == 2 * count)
            start_time = now();
        size_t i = step < count ? step : below(&rng, count);
        drop(slots[i]);
        slots[i] = stamped(malloc(octaves(&rng, low, high)));
    }
}

static void *set_small(void *thread) {
    return replace(50000, 5000000, 3, 9), thread;
}
static void *set_small_x10(void *thread) {
    return replace(500000, 5000000, 3, 9), thread;
}
static void *set_mid(void *thread) {
    return replace(4000, 3000000, 9, 15), thread;
}
static void *set_mid_x10(void *thread) {
    return replace(40000, 3000000, 9, 15), thread;
}
static void *set_large(void *thread) {
    return replace(200, 1000000, 15, 19), thread;
}
static void *set_large_x10(void *thread) {
    return replace(2000, 1000000, 15, 19), thread;
}

static const struct workload workloads[] = {
    {"fifo", fifo, MAIN_THREAD},
    {"shuffled", shuffled, MAIN_THREAD},
    {"phases", phases, MAIN_THREAD},
    {"lifetimes", lifetimes, MAIN_THREAD},
    {"trimmed", trimmed, MAIN_THREAD},
    {"zeroed-dense", zeroed_dense, MAIN_THREAD},
    {"huge", huge, MAIN_THREAD},
    {"doubling", doubling, MAIN_THREAD},
    {"main-small", main_small, MAIN_THREAD},
    {"main-mid", main_mid, MAIN_THREAD},
    {"main-large", main_large, MAIN_THREAD},
    {"private-8", private_8, 8},
    {"private-64", private_64, 64},
    {"shared-8", shared_8, 8},
    {"shared-64", shared_64, 64},
    {"set-small", set_small, MAIN_THREAD},
    {"set-small-x10", set_small_x10, MAIN_THREAD},
    {"set-mid", set_mid, MAIN_THREAD},
    {"set-mid-x10", set_mid_x10, MAIN_THREAD},
    {"set-large", set_large, MAIN_THREAD},
    {"set-large-x10", set_large_x10, MAIN_THREAD},
};

int main(int argc, char **argv) {
    return run_timed(workloads, COUNT(workloads), argc, argv);
}
