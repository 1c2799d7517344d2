#include "tests/bench/sharing/machine.h"

#include "allocator/os_linux.h"
#include "tests/bench/common.h"

#include <ucontext.h>

/* The model's costs. Cores are coroutines, and each runs until its clock passes the end of the window. */
enum { ACCESS_NS = 1, PROGRAM_NS = 20, TRANSFER_NS = 50, SYSTEM_CALL_NS = 2000, WINDOW_NS = 250 };
enum { LINE_BYTES = 64, LINE_HASH_BITS = 20 };
enum event {
    ZONE_LOCK,
    CACHES_LOCK,
    HUGE_LOCK,
    OTHER_LOCK,
    MOVED_LOCK,
    MOVED_WRITE,
    MOVED_READ,
    EVENT_COUNT
};

static struct core {
    ucontext_t context;
    uint64_t clock_ns, blocked_since_ns, sleep_until_ns;
    atomic_uint *sleeps_on;
    bool is_counting, is_done;
    char stack[64 * KIB];
} cores[CORE_MAX_COUNT], *core;

/* A cache line, or with an odd key a lock. */
static struct line {
    uintptr_t key;
    uint64_t reader_bits, move_count;
    struct core *owner;
} lines[1 << LINE_HASH_BITS];

struct instance instance;
static struct os real_os;
static ucontext_t scheduler;
static uint64_t window_end_ns, call_count, counted_ns, blocked_ns, hottest_count, line_count,
    counts[EVENT_COUNT];

#define FIELD(type, member)                                                                                  \
    { #type "." #member, offsetof(struct type, member), sizeof(((struct type *)0)->member), 0 }
enum { FIRST_INSTANCE_FIELD = 3, FIRST_ZONE_FIELD = 11 };
static struct field {
    const char *name;
    size_t offset, size_bytes;
    uint64_t count;
} fields[] = {
    {.name = "other"},
    {.name = "arena tables"},
    {.name = "depots"},
    FIELD(instance, heap.space),
    FIELD(instance, heap.run_max_bytes),
    FIELD(instance, heap.purging_is_deferred),
    FIELD(instance, heap.granted_bytes),
    FIELD(instance, heap.zone_count),
    FIELD(instance, heap.zones_lock),
    FIELD(instance, heap.huge),
    FIELD(instance, caches),
    FIELD(zone, lock),
    FIELD(zone, buddy),
    FIELD(zone, fit),
    FIELD(zone, allowance),
    FIELD(zone, out_counts),
    FIELD(zone, slabs),
    FIELD(zone, retained_hint),
    FIELD(zone, active_ns),
};

static bool is_within(uintptr_t address, const void *start, size_t size_bytes) {
    return address - (uintptr_t)start < size_bytes;
}

static bool is_in_arena(uintptr_t address) {
    return PEEK(instance.heap.space.arena_slots[arena_slot_of(address)]) ==
           round_down(address, ARENA_ALIGNMENT) + ARENA_SLOT_MARK;
}

static struct field *field_at(uintptr_t address) {
    if (is_in_arena(address))
        return &fields[1];
    const char *base = (const char *)&instance;
    size_t first = FIRST_INSTANCE_FIELD, end = FIRST_ZONE_FIELD;
    for (size_t i = 0; i < heap_zone_count(&instance.heap); i++) {
        const struct zone *zone = instance.heap.zones[i];
        if (is_within(address, zone->depots, BIN_COUNT * sizeof *zone->depots))
            return &fields[2];
        if (is_within(address, zone, sizeof *zone))
            base = (const char *)zone, first = FIRST_ZONE_FIELD, end = COUNT(fields);
    }
    for (size_t i = first; i < end; i++)
        if (is_within(address, base + fields[i].offset, fields[i].size_bytes))
            return &fields[i];
    return &fields[0];
}

static struct line *line_for(uintptr_t key) {
    size_t slot = key * 0x9e3779b97f4a7c15U >> (64 - LINE_HASH_BITS);
    while (lines[slot].key && lines[slot].key != key)
        slot = (slot + 1) % COUNT(lines);
    if (!lines[slot].key && ++line_count == COUNT(lines))
        fail("the table of cache lines is full");
    lines[slot].key = key;
    return &lines[slot];
}

void machine_spend(uint64_t duration_ns) {
    core->clock_ns += duration_ns;
    counted_ns += core->is_counting * duration_ns;
    if (core->clock_ns >= window_end_ns)
        swapcontext(&core->context, &scheduler);
}

void machine_start_counting(void) {
    core->is_counting = true;
}

void machine_note_call(void) {
    call_count += core->is_counting;
    machine_spend(PROGRAM_NS);
}

/* Whether the access needs the line from another core, or must take it away from one. */
static bool moves_line(uintptr_t address, bool is_write) {
    if (is_within(address, cores, sizeof cores) ||
        (is_in_arena(address) && space_find_arena(&instance.heap.space, (void *)address)))
        return false;
    struct line *line = line_for(round_down(address, LINE_BYTES));
    uint64_t own_bit = bit_of((size_t)(core - cores));
    bool moves = is_write ? line->reader_bits & ~own_bit : line->owner && !(line->reader_bits & own_bit);
    if (moves && core->is_counting) {
        field_at(address)->count++;
        counts[is_write ? MOVED_WRITE : MOVED_READ]++;
        hottest_count = max_size(hottest_count, line->move_count += is_write);
    }
    line->reader_bits = is_write ? own_bit : line->reader_bits | own_bit;
    line->owner = is_write ? core : line->owner;
    return moves;
}

static void touch(const void *address, bool is_write) {
    if (core)
        machine_spend(moves_line((uintptr_t)address, is_write) ? TRANSFER_NS : ACCESS_NS);
}

/* Only locks exchange 32-bit words. */
static void note_exchange(const void *word, size_t size_bytes, uint64_t old, uint64_t wanted) {
    if (!core || size_bytes != sizeof(atomic_uint) || wanted == LOCK_FREE)
        return;
    if (old != LOCK_FREE) {
        core->blocked_since_ns = core->blocked_since_ns ? core->blocked_since_ns : core->clock_ns;
        return;
    }
    struct line *lock = line_for((uintptr_t)word | 1);
    if (core->is_counting) {
        counts[word == &instance.caches.lock                            ? CACHES_LOCK
               : word == &instance.heap.huge.lock                       ? HUGE_LOCK
               : field_at((uintptr_t)word) == &fields[FIRST_ZONE_FIELD] ? ZONE_LOCK
                                                                        : OTHER_LOCK]++;
        counts[MOVED_LOCK] += lock->owner && lock->owner != core;
        blocked_ns += core->blocked_since_ns ? core->clock_ns - core->blocked_since_ns : 0;
    }
    lock->owner = core;
    core->blocked_since_ns = 0;
}

/* What the instrumentation calls. Cores switch only inside touch(), so plain accesses after it are atomic. */
// clang-format off
#define ACCESSES(bytes) \
    void __tsan_read##bytes(void *at) { touch(at, false); } \
    void __tsan_write##bytes(void *at) { touch(at, true); } \
    void __tsan_unaligned_read##bytes(void *at) { touch(at, false); } \
    void __tsan_unaligned_write##bytes(void *at) { touch(at, true); }
#define UPDATE(bits, name, parameters, result, is_exchange) \
    uint##bits##_t __tsan_atomic##bits##_##name parameters { \
        touch(at, true); \
        uint##bits##_t old = *at; \
        *at = (result); \
        if (is_exchange) note_exchange(at, sizeof old, old, value); \
        return old; \
    }
#define ATOMICS(bits) \
    uint##bits##_t __tsan_atomic##bits##_load(uint##bits##_t *at) { touch(at, false); return *at; } \
    UPDATE(bits, store, (uint##bits##_t *at, uint##bits##_t value), value, false) \
    UPDATE(bits, fetch_add, (uint##bits##_t *at, uint##bits##_t value), old + value, false) \
    UPDATE(bits, fetch_sub, (uint##bits##_t *at, uint##bits##_t value), old - value, false) \
    UPDATE(bits, exchange, (uint##bits##_t *at, uint##bits##_t value), value, true) \
    UPDATE(bits, compare_exchange_val, (uint##bits##_t *at, uint##bits##_t expected, uint##bits##_t value), \
           old == expected ? value : old, true)
ACCESSES(1) ACCESSES(2) ACCESSES(4) ACCESSES(8) ACCESSES(16)
ATOMICS(8) ATOMICS(16) ATOMICS(32) ATOMICS(64)
void __tsan_init(void) {}
void __tsan_func_entry(void) {}
void __tsan_func_exit(void) {}
void __tsan_atomic_signal_fence(void) {}
void __tsan_atomic_thread_fence(void) {}
// clang-format on

static void *map(struct os *os, void *hint, size_t size_bytes, size_t alignment) {
    if (core)
        machine_spend(SYSTEM_CALL_NS);
    return real_os.map(os, hint, size_bytes, alignment);
}

static void unmap(struct os *os, void *start, size_t size_bytes) {
    machine_spend(SYSTEM_CALL_NS);
    real_os.unmap(os, start, size_bytes);
}

static void *remap(struct os *os, void *start, size_t old_bytes, size_t new_bytes) {
    machine_spend(SYSTEM_CALL_NS);
    return real_os.remap(os, start, old_bytes, new_bytes);
}

static uint64_t now_ns(struct os *os) {
    (void)os;
    return 1 + (core ? core->clock_ns : 0);
}

static void sleep_on(struct os *os, atomic_uint *word, unsigned expected, uint64_t timeout_ns) {
    (void)os;
    core->sleeps_on = PEEK(*word) == expected ? word : NULL;
    core->sleep_until_ns = timeout_ns == OS_FOREVER ? OS_FOREVER : core->clock_ns + timeout_ns;
    machine_spend(SYSTEM_CALL_NS);
    core->sleeps_on = NULL;
}

/* The core that has slept longest, as a futex does. */
static void wake_one(struct os *os, atomic_uint *word) {
    (void)os;
    struct core *first = NULL;
    for (struct core *sleeper = cores; sleeper < cores + CORE_MAX_COUNT; sleeper++)
        if (sleeper->sleeps_on == word && (!first || sleeper->clock_ns < first->clock_ns))
            first = sleeper;
    if (first)
        first->sleeps_on = NULL;
}

static void print_counts(unsigned core_count) {
    printf(" %zu |", heap_zone_count(&instance.heap));
    for (size_t event = 0; event < EVENT_COUNT; event++)
        printf(" %.0f |", 1e6 * counts[event] / call_count);
    printf(" %.1f%% | %.1f%% |", 100.0 * blocked_ns / counted_ns,
           100.0 * hottest_count * TRANSFER_NS * core_count / counted_ns);
    for (size_t rank = 0; rank < 2; rank++) {
        struct field *top = fields;
        for (struct field *field = fields; field < fields + COUNT(fields); field++)
            top = field->count > top->count ? field : top;
        if (top->count)
            printf("%s %s %.0f%%", rank ? "," : "", top->name,
                   100.0 * top->count / (counts[MOVED_WRITE] + counts[MOVED_READ]));
        top->count = 0;
    }
    puts(" |");
}

static void (*core_body)(unsigned core);

static void run_core(void) {
    core_body((unsigned)(core - cores));
    core->is_done = true;
}

void machine_run(unsigned core_count, void (*body)(unsigned core)) {
    static struct os os;
    os_linux_init(&real_os);
    os = real_os;
    os.cpu_count = core_count;
    os.map = map, os.unmap = unmap, os.remap = remap;
    os.now_ns = now_ns, os.wait = sleep_on, os.wake_one = wake_one;
    if (!instance_init(&instance, &os, ARENA_ALIGNMENT))
        fail("instance_init");
    /* The state of a threaded program between two ticks of its background thread. */
    instance.heap.purging_is_deferred = true;
    core_body = body;
    for (core = cores; core < cores + core_count; core++) {
        getcontext(&core->context);
        core->context.uc_stack = (stack_t){.ss_sp = core->stack, .ss_size = sizeof core->stack};
        core->context.uc_link = &scheduler;
        makecontext(&core->context, run_core, 0);
    }
    for (uint64_t rng = 1, done_count = 0; done_count < core_count;) {
        window_end_ns += WINDOW_NS;
        for (size_t turn = 0, first = below(&rng, core_count); turn < core_count; turn++) {
            core = &cores[(first + turn) % core_count];
            if (core->is_done || core->clock_ns >= window_end_ns ||
                (core->sleeps_on && core->sleep_until_ns >= window_end_ns))
                continue;
            uint64_t slept_ns = excess(window_end_ns - WINDOW_NS, core->clock_ns);
            core->clock_ns += slept_ns;
            counted_ns += core->is_counting * slept_ns;
            swapcontext(&scheduler, &core->context);
            done_count += core->is_done;
        }
    }
    core = NULL;
    const char *broken = instance_check(&instance, NULL);
    if (broken)
        fail(broken);
    print_counts(core_count);
}
