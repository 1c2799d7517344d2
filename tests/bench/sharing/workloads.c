/* Prints the table of docs/scaling.md. */
#include "tests/bench/common.h"
#include "tests/bench/sharing/calls.h"
#include "tests/bench/sharing/machine.h"

enum { SLOT_COUNT = 1024, POLL_NS = 250 };

static unsigned thread_count;
static struct thread {
    struct caller caller;
    uint64_t rng;
    size_t id, step;
} threads[CORE_MAX_COUNT];
static void *slots[CORE_MAX_COUNT * SLOT_COUNT];

static void *take(struct thread *thread, size_t size_bytes) {
    machine_note_call();
    return checked(traced_malloc(&thread->caller, size_bytes));
}

/* Puts `block` in the slot, and frees what was there. */
static void replace(struct thread *thread, void **slot, void *block) {
    void *old = *slot;
    *slot = block;
    if (old) {
        machine_note_call();
        traced_free(&thread->caller, old);
    }
}

static void **own_slot(struct thread *thread, size_t slot_count) {
    return &slots[thread->id * SLOT_COUNT + below(&thread->rng, slot_count)];
}

static void churn(struct thread *thread) {
    void **slot = own_slot(thread, SLOT_COUNT);
    replace(thread, slot, take(thread, mixed(&thread->rng)));
}

static void handoff(struct thread *thread) {
    void **slot = &slots[thread->id / 2 * SLOT_COUNT + thread->step % SLOT_COUNT];
    bool is_producer = thread->id % 2;
    while (is_producer == (*slot != NULL))
        machine_spend(POLL_NS);
    replace(thread, slot, is_producer ? take(thread, octaves(&thread->rng, 4, 10)) : NULL);
}

static void table(struct thread *thread) {
    void **slot = &slots[below(&thread->rng, (size_t)thread_count * SLOT_COUNT)];
    replace(thread, slot, take(thread, mixed(&thread->rng)));
}

static void growth(struct thread *thread) {
    take(thread, octaves(&thread->rng, 4, 8));
}

static void large(struct thread *thread) {
    void **slot = own_slot(thread, 8);
    replace(thread, slot, take(thread, octaves(&thread->rng, 16, 22)));
}

static void huge(struct thread *thread) {
    replace(thread, own_slot(thread, 2), take(thread, 16 * MIB));
}

static const struct workload {
    const char *name;
    void (*step)(struct thread *thread);
    size_t step_count; /* For each thread. The first half is not counted. */
} workloads[] = {{"churn", churn, 20000},   {"handoff", handoff, 40000}, {"table", table, 10000},
                 {"growth", growth, 20000}, {"large", large, 1000},      {"huge", huge, 100}};
static struct workload workload;

static void run_thread(unsigned id) {
    struct thread *thread = &threads[id];
    *thread =
        (struct thread){.caller = {&instance, checked(caches_attach(&instance.caches)), "sharing", threads},
                        .rng = id,
                        .id = id};
    for (; thread->step < workload.step_count; thread->step++) {
        if (thread->step == workload.step_count / 2)
            machine_start_counting();
        workload.step(thread);
    }
}

int main(void) {
    puts("| Workload | Threads | Zones | Zone locks | Caches lock | Huge lock | Other locks | Moved locks | "
         "Moved writes | Moved reads | Blocked | Hottest line | Most moved |\n"
         "|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|---|");
    static const unsigned thread_counts[] = {2, 8, CORE_MAX_COUNT};
    for (size_t row = 0; row < COUNT(workloads) * COUNT(thread_counts); row++) {
        workload = workloads[row / COUNT(thread_counts)];
        thread_count = thread_counts[row % COUNT(thread_counts)];
        fflush(stdout);
        pid_t child = fork();
        if (!child) {
            printf("| %s | %u |", workload.name, thread_count);
            machine_run(thread_count, run_thread);
            return 0;
        }
        await_child(child);
    }
}
