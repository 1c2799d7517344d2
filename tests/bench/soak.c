/* A daemon's days and nights. Usage: soak SECONDS CYCLE_SECONDS SEED. Prints JSON.
 *
 * Each of four lanes serves requests and keeps a store that swells by day and shrinks by night. Two lanes
 * expire their oldest values and two evict at random. Value sizes drift through each cycle, a lane's thread
 * is replaced twice a second, replies are freed by other threads, and the process forks about once a second.
 * The load follows the clock, so every allocator has the same live bytes at the same time. */
#include "tests/bench/common.h"

enum {
    LANES = 4,
    STORE_SLOTS = 1 << 18,
    TICK_MICROSECONDS = 2000,
    MAX_RESIZES_PER_TICK = 1000,
    SAMPLES_PER_CYCLE = 80,
    /* The latency histogram has this many buckets per power of two, for an error of about 3 %. */
    STEP_BITS = 5,
    BUCKETS = 64 << STEP_BITS,
};
#define NIGHT_BYTES (24 * MiB)
#define DAY_BYTES (256 * MiB)
#define THREAD_SECONDS 0.5

struct value {
    char *data;
    size_t size;
};

static struct lane {
    uint64_t rng, worst_ns, latencies[BUCKETS];
    atomic_size_t live_bytes;
    size_t oldest, count;
    struct value store[STORE_SLOTS]; /* a ring */
} * lanes;

static double start_time, total_seconds, cycle_seconds;

static double elapsed(void) {
    return now() - start_time;
}

static size_t bucket_of(uint64_t ns) {
    unsigned shift = 63 - STEP_BITS - (unsigned)__builtin_clzll(ns | 1 << STEP_BITS);
    return ((size_t)shift << STEP_BITS) + (ns >> shift);
}

static uint64_t bucket_floor_ns(size_t bucket) {
    size_t shift = bucket >> STEP_BITS ? (bucket >> STEP_BITS) - 1 : 0;
    return (bucket - (shift << STEP_BITS)) << shift;
}

static void record_call(struct lane *lane, double began) {
    uint64_t ns = (uint64_t)((now() - began) * 1e9);
    lane->latencies[bucket_of(ns)]++;
    if (ns > lane->worst_ns)
        lane->worst_ns = ns;
}

static struct value make(struct lane *lane, size_t size) {
    double began = now();
    char *data = malloc(size);
    record_call(lane, began);
    return (struct value){memset(checked(data), (char)size, size), size};
}

static void release(struct lane *lane, void *data) {
    double began = now();
    free(data);
    record_call(lane, began);
}

/* Half of the values are near a typical size that drifts from 100 to 900 bytes and back. */
static void store_value(struct lane *lane, double phase) {
    size_t typical = (size_t)(100 + 1600 * (phase < 0.5 ? phase : 1 - phase));
    size_t size = below(&lane->rng, 2) ? between(&lane->rng, typical, typical * 5 / 4) : mixed(&lane->rng);
    if (lane->count == STORE_SLOTS)
        fail("out of slots");
    lane->store[(lane->oldest + lane->count++) % STORE_SLOTS] = make(lane, size);
    lane->live_bytes += size;
}

static void remove_value(struct lane *lane) {
    size_t age = (lane - lanes) % 2 ? below(&lane->rng, lane->count) : 0;
    struct value *slot = &lane->store[(lane->oldest + age) % STORE_SLOTS], value = *slot;
    *slot = lane->store[lane->oldest++ % STORE_SLOTS];
    lane->count--;
    lane->live_bytes -= value.size;
    if (value.data[0] != (char)value.size || value.data[value.size - 1] != (char)value.size)
        fail("a live block was overwritten");
    release(lane, value.data);
}

static void serve_request(struct lane *lane, double phase) {
    static _Atomic(void *) replies[256];
    void *temporaries[24];
    for (size_t i = 0; i < COUNT(temporaries); i++)
        temporaries[i] = make(lane, mixed(&lane->rng)).data;
    for (int i = 0; i < 4; i++)
        store_value(lane, phase), remove_value(lane);
    temporaries[0] = atomic_exchange(&replies[below(&lane->rng, COUNT(replies))], temporaries[0]);
    for (size_t i = 0; i < COUNT(temporaries); i++)
        release(lane, temporaries[i]);
}

/* From 0 at night to 1 by day. Morning, day and evening are the first half of a cycle. */
static double busyness(double phase) {
    if (phase < 0.2)
        return phase / 0.2;
    if (phase < 0.35)
        return 1;
    return phase < 0.5 ? (0.5 - phase) / 0.15 : 0;
}

static void *work_a_shift(void *argument) {
    struct lane *lane = argument;
    for (double end = elapsed() + THREAD_SECONDS; elapsed() < end; usleep(TICK_MICROSECONDS)) {
        double cycles = elapsed() / cycle_seconds, phase = cycles - (double)(size_t)cycles;
        size_t target = (NIGHT_BYTES + (size_t)(busyness(phase) * (DAY_BYTES - NIGHT_BYTES))) / LANES;
        for (int i = 0; i < MAX_RESIZES_PER_TICK && lane->live_bytes < target; i++)
            store_value(lane, phase);
        for (int i = 0; i < MAX_RESIZES_PER_TICK && lane->live_bytes > target; i++)
            remove_value(lane);
        for (int i = 0; i <= (int)(3 * busyness(phase)); i++)
            serve_request(lane, phase);
    }
    return NULL;
}

static void *run_lane(struct lane *lane) {
    while (elapsed() < total_seconds) {
        pthread_t worker;
        if (pthread_create(&worker, NULL, work_a_shift, lane))
            fail("pthread_create");
        pthread_join(worker, NULL);
    }
    return NULL;
}

static size_t mapping_count(void) {
    char text[4096];
    size_t count = 0;
    int fd = open("/proc/self/maps", O_RDONLY);
    if (fd < 0)
        fail("/proc/self/maps");
    for (ssize_t length; (length = read(fd, text, sizeof text)) > 0;)
        while (length--)
            count += text[length] == '\n';
    close(fd);
    return count;
}

static void fork_a_helper(uint64_t rng) {
    pid_t child = fork();
    if (child == 0) {
        for (int i = 0; i < 1000; i++)
            free(checked(malloc(mixed(&rng))));
        _exit(0);
    }
    await_child(child);
}

/* This thread also forks, so that no child shares the pages that a sample counts. */
static void *sample(void) {
    double interval = cycle_seconds / SAMPLES_PER_CYCLE, next_fork = 1;
    for (size_t i = 0; ((double)i + 0.5) * interval < total_seconds; i++) {
        double due = ((double)i + 0.5) * interval, wait = due - elapsed();
        if (wait > 0)
            usleep((useconds_t)(wait * 1e6));
        size_t live_bytes = 0;
        for (size_t lane = 0; lane < LANES; lane++)
            live_bytes += lanes[lane].live_bytes;
        printf("%s{\"seconds\": %.3f, \"resident\": %.2f, \"live\": %.2f, \"mappings\": %zu}\n", i ? "," : "",
               due, (double)resident_without(LANES * sizeof *lanes) / MiB, (double)live_bytes / MiB,
               mapping_count());
        if (due >= next_fork)
            fork_a_helper(i), next_fork++;
    }
    return NULL;
}

static void *lane_or_sampler(void *thread) {
    return (uintptr_t)thread < LANES ? run_lane(&lanes[(uintptr_t)thread]) : sample();
}

static void print_latencies(void) {
    static const struct {
        const char *name;
        double share;
    } marks[] = {{"p50", 0.5}, {"p99", 0.99}, {"p99.9", 0.999}};
    uint64_t calls_up_to[BUCKETS], calls = 0, worst_ns = 0;
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        for (size_t lane = 0; lane < LANES; lane++)
            calls += lanes[lane].latencies[bucket];
        calls_up_to[bucket] = calls;
    }
    for (size_t i = 0, bucket = 0; i < COUNT(marks); i++) {
        while ((double)calls_up_to[bucket] < marks[i].share * (double)calls)
            bucket++;
        printf("\"%s\": %lu, ", marks[i].name, bucket_floor_ns(bucket));
    }
    for (size_t lane = 0; lane < LANES; lane++)
        if (lanes[lane].worst_ns > worst_ns)
            worst_ns = lanes[lane].worst_ns;
    printf("\"worst\": %lu", worst_ns);
}

int main(int argc, char **argv) {
    require_preload();
    if (argc != 4)
        fail("usage: soak SECONDS CYCLE_SECONDS SEED");
    total_seconds = strtod(argv[1], NULL), cycle_seconds = strtod(argv[2], NULL);
    if (!(cycle_seconds > 0 && total_seconds >= cycle_seconds))
        fail("the soak must last at least one cycle");
    lanes = scratch(LANES * sizeof *lanes);
    for (size_t lane = 0; lane < LANES; lane++)
        lanes[lane].rng = strtoul(argv[3], NULL, 10) * 7919 + lane * 104729;
    start_time = now();
    printf("{\"samples\": [\n");
    run_threads(LANES + 1, lane_or_sampler);
    printf("], \"latency_ns\": {");
    print_latencies();
    return printf("}}\n") < 0;
}
