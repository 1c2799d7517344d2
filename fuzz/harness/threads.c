#include "fuzz/harness/threads.h"

#include <errno.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include "fuzz/harness/preempt.h"
#include "fuzz/harness/report.h"

#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber

enum {
    THREAD_COUNT = SPAWNED_THREAD + 1,
    STACK_BYTES = 128 * KIB,
    /* After this many short turns an input's threads get long ones, which keeps every input quick. */
    SHORT_TURN_BUDGET = 500,
    /* Time passes only when nothing can run. This many waits in a row mean that nothing ever will. */
    MAX_TIMEOUT_COUNT = 2000,
};

/* A longer wait is a sleep between pieces of work, and a shorter one is part of a piece. */
#define SLEEP_NS (10 * MILLISECOND_NS)

enum state { FINISHED, READY, WAITING };

struct store {
    void *address;
    size_t size_bytes;
    uint64_t other_value; /* The old one while its thread runs, and the new one while that is paused. */
    bool is_delayed;
};

struct thread {
    enum state state;
    int id;
    void *(*body)(void *);
    void *argument;
    bool has_begun;
    const atomic_uint *awaited;
    uint64_t timeout_ns, deadline_ns;
    atomic_uint is_working;
    struct store last_store;
    const volatile void *last_loads[2];
    const char *operation;
    ucontext_t context;
};

static struct scheduler {
    struct fake_os *fake;
    struct thread threads[THREAD_COUNT];
    struct thread *running; /* NULL while the driver is. */
    size_t steps_left, short_turn_count, stall_count;
    bool (*purge)(struct os *os, void *start, size_t size_bytes);
    unsigned seed;
    int last_id;
    bool is_joinable;
    ucontext_t driver;
    const void *driver_stack;
    size_t driver_stack_bytes;
} all;

static _Alignas(64) char stacks[THREAD_COUNT][STACK_BYTES];

/* Switching */

static void begin_switch(void **saved, const void *stack, size_t stack_bytes) {
    if (__sanitizer_start_switch_fiber)
        __sanitizer_start_switch_fiber(saved, stack, stack_bytes);
}

static void end_switch(void *saved, const void **old_stack, size_t *old_stack_bytes) {
    if (__sanitizer_finish_switch_fiber)
        __sanitizer_finish_switch_fiber(saved, old_stack, old_stack_bytes);
}

static void toggle_delayed_store(struct store *store) {
    if (!store->is_delayed)
        return;
    uint64_t value = store->other_value;
    memcpy(&store->other_value, store->address, store->size_bytes);
    memcpy(store->address, &value, store->size_bytes);
}

static void yield(enum state state) {
    struct thread *self = all.running;
    int saved_errno = errno;
    void *saved = NULL;
    self->state = state;
    toggle_delayed_store(&self->last_store);
    begin_switch(state == FINISHED ? NULL : &saved, all.driver_stack, all.driver_stack_bytes);
    swapcontext(&self->context, &all.driver);
    end_switch(saved, &all.driver_stack, &all.driver_stack_bytes);
    toggle_delayed_store(&self->last_store);
    errno = saved_errno;
}

static void wake_one(struct os *os, atomic_uint *word) {
    (void)os;
    for (size_t i = 0, first = (size_t)rand_r(&all.seed); i < THREAD_COUNT; i++) {
        struct thread *thread = &all.threads[(first + i) % THREAD_COUNT];
        if (thread->state == WAITING && thread->awaited == word) {
            thread->state = READY;
            return;
        }
    }
}

static void do_job(void) {
    struct thread *self = all.running;
    end_switch(NULL, &all.driver_stack, &all.driver_stack_bytes);
    self->body(self->argument);
    self->last_store.is_delayed = false;
    self->is_working = false;
    wake_one(NULL, &self->is_working);
    yield(FINISHED);
}

static void assign(unsigned number, void *(*body)(void *), void *argument) {
    struct thread *thread = &all.threads[number];
    thread->state = READY;
    thread->body = body;
    thread->argument = argument;
    thread->has_begun = false;
    thread->last_store = (struct store){0}; /* Its memory may have changed hands since the last job. */
    thread->is_working = true;
    thread->operation = "background";
    getcontext(&thread->context);
    thread->context.uc_stack = (stack_t){.ss_sp = stacks[number], .ss_size = STACK_BYTES};
    makecontext(&thread->context, do_job, 0);
}

void threads_run(unsigned number, size_t step_count) {
    struct thread *thread = &all.threads[number];
    if (thread->state == FINISHED)
        return;
    if (thread->state == WAITING && thread->timeout_ns != OS_FOREVER)
        all.fake->now_ns = max_size(all.fake->now_ns, thread->deadline_ns);
    FUZZ_TRACE("thread %u%s:", number, thread->has_begun ? " goes on" : "");
    thread->has_begun = true;
    all.running = thread;
    all.steps_left = step_count;
    const char *driver_operation = fuzz_begin(thread->operation);
    void *saved = NULL;
    begin_switch(&saved, stacks[number], STACK_BYTES);
    swapcontext(&all.driver, &thread->context);
    end_switch(saved, NULL, NULL);
    thread->operation = fuzz_begin(driver_operation);
    all.running = NULL;
    if (thread->state != FINISHED)
        FUZZ_TRACE("    (%s after %zu steps)", thread->state == READY ? "paused" : "waits",
                   step_count - all.steps_left);
}

/* Scheduling */

/* Runs one of the threads that can run. If none can, time passes, and it gives false. */
static bool take_turn(void) {
    size_t ready_count = 0, chosen = NOT_FOUND, soonest = NOT_FOUND;
    for (size_t i = 0; i < THREAD_COUNT; i++) {
        const struct thread *thread = &all.threads[i];
        if (thread->state == READY && (size_t)rand_r(&all.seed) % ++ready_count == 0)
            chosen = i;
        if (thread->state == WAITING && thread->timeout_ns != OS_FOREVER &&
            (soonest == NOT_FOUND || thread->deadline_ns < all.threads[soonest].deadline_ns))
            soonest = i;
    }
    FUZZ_CHECK(ready_count || soonest != NOT_FOUND, "deadlock", "every thread waits for ever");
    size_t step_count = ALL_STEPS;
    if (ready_count > 1 && all.short_turn_count++ < SHORT_TURN_BUDGET) {
        size_t scale = bit_of((size_t)rand_r(&all.seed) % 9);
        step_count = 1 + (size_t)rand_r(&all.seed) % scale;
    }
    threads_run((unsigned)(ready_count ? chosen : soonest), step_count);
    return ready_count;
}

static bool is_asleep(const struct thread *thread) {
    return thread == &all.threads[SPAWNED_THREAD] && thread->state == WAITING &&
           thread->timeout_ns != OS_FOREVER && thread->timeout_ns > SLEEP_NS;
}

void threads_finish(unsigned number) {
    const struct thread *thread = &all.threads[number];
    for (size_t timeout_count = 0; thread->state != FINISHED && !is_asleep(thread);) {
        timeout_count = take_turn() ? 0 : timeout_count + 1;
        FUZZ_CHECK(timeout_count < MAX_TIMEOUT_COUNT, "deadlock", "thread %u never gets on", number);
    }
}

void threads_settle(void) {
    for (unsigned number = 0; number < THREAD_COUNT; number++)
        threads_finish(number);
}

void threads_assign(unsigned number, void *(*body)(void *), void *argument) {
    threads_finish(number);
    assign(number, body, argument);
}

/* Steps */

static void step(void) {
    if (all.steps_left == 0)
        yield(READY);
    all.steps_left--;
}

void threads_step_load(const volatile void *address) {
    struct thread *self = all.running;
    /* A spin would use up any number of steps to no effect. */
    if (!self || (address == self->last_loads[0] && address == self->last_loads[1]))
        return;
    self->last_loads[1] = self->last_loads[0];
    self->last_loads[0] = address;
    step();
}

void threads_step_update(void) {
    if (!all.running)
        return;
    step();
    all.running->last_store = (struct store){0};
    all.running->last_loads[0] = NULL;
}

void threads_step_store(volatile void *address, size_t size_bytes) {
    if (!all.running)
        return;
    threads_step_update();
    all.running->last_store = (struct store){.address = (void *)address, .size_bytes = size_bytes};
    memcpy(&all.running->last_store.other_value, (void *)address, size_bytes);
}

void threads_delay_last_store(void) {
    if (all.running)
        all.running->last_store.is_delayed = all.running->last_store.address;
}

static void complete_delayed_stores(void) {
    for (struct thread *thread = all.threads; thread < all.threads + THREAD_COUNT; thread++) {
        if (thread != all.running)
            toggle_delayed_store(&thread->last_store);
        thread->last_store.is_delayed = false;
    }
}

/* The os's calls */

static void wait_on(struct os *os, atomic_uint *word, unsigned expected, uint64_t timeout_ns) {
    (void)os;
    struct thread *self = all.running;
    if (*word != expected)
        return;
    FUZZ_CHECK(self, "deadlock", "a lock is held though no thread is at work");
    self->last_store.is_delayed = false;
    self->awaited = word;
    self->timeout_ns = timeout_ns;
    self->deadline_ns = all.fake->now_ns + timeout_ns;
    yield(WAITING);
}

static bool fence_all_threads(struct os *os) {
    (void)os;
    if (fake_os_next_fails(all.fake, FAKE_FENCE))
        return false;
    complete_delayed_stores();
    return true;
}

void threads_stall_in_purges(size_t count) {
    all.stall_count = count;
}

static bool purge(struct os *os, void *start, size_t size_bytes) {
    if (all.running && all.stall_count) {
        all.stall_count--;
        yield(READY);
    }
    return all.purge(os, start, size_bytes);
}

static uintptr_t spawn(struct os *os, void *(*body)(void *), void *argument) {
    (void)os;
    FUZZ_CHECK(!all.is_joinable, "thread-leak", "the last thread that was spawned has not been joined");
    if (fake_os_next_fails(all.fake, FAKE_SPAWN))
        return 0;
    all.is_joinable = true;
    assign(SPAWNED_THREAD, body, argument);
    return SPAWNED_THREAD;
}

static void join(struct os *os, uintptr_t handle) {
    FUZZ_CHECK(handle == SPAWNED_THREAD && all.is_joinable, "os-bad-join", "there is no such thread");
    while (all.threads[SPAWNED_THREAD].is_working)
        wait_on(os, &all.threads[SPAWNED_THREAD].is_working, true, OS_FOREVER);
    all.is_joinable = false;
}

static int thread_id(struct os *os) {
    (void)os;
    return all.running->id;
}

static bool thread_is_alive(struct os *os, int id) {
    (void)os;
    bool found = false;
    for (size_t i = 0; i < THREAD_COUNT; i++)
        found |= all.threads[i].id == id;
    return found;
}

/* Identity */

unsigned threads_current(void) {
    return (unsigned)(all.running - all.threads);
}

pthread_t threads_self(void) {
    return (pthread_t)all.running;
}

void threads_renew(void) {
    all.running->id = ++all.last_id;
}

bool threads_end_others(void) {
    bool any_at_work = false;
    complete_delayed_stores();
    for (struct thread *thread = all.threads; thread < all.threads + THREAD_COUNT; thread++) {
        thread->id = ++all.last_id;
        if (thread == all.running)
            continue;
        any_at_work |= thread->state != FINISHED && thread->has_begun && !is_asleep(thread);
        thread->state = FINISHED;
    }
    all.is_joinable = false;
    return any_at_work;
}

void threads_init(struct fake_os *fake, unsigned seed) {
    all = (struct scheduler){.fake = fake, .purge = fake->os.purge, .seed = seed};
    for (size_t i = 0; i < THREAD_COUNT; i++)
        all.threads[i].id = ++all.last_id;
    fake->os.wait = wait_on;
    fake->os.wake_one = wake_one;
    fake->os.fence_all_threads = fence_all_threads;
    fake->os.purge = purge;
    fake->os.spawn = spawn;
    fake->os.join = join;
    fake->os.thread_id = thread_id;
    fake->os.thread_is_alive = thread_is_alive;
}
