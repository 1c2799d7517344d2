#include "fuzz/harness/subject_ops.h"

#include "allocator/process/options.h"
#include "fuzz/harness/audit.h"
#include "fuzz/harness/model_ops.h"
#include "fuzz/harness/report.h"

#define REST_NS (3000 * MILLISECOND_NS)
#define SPELLS_PAGE_BUDGET 640

static struct instance *const instance = &subject.instance;
static struct model *const model = &subject.model;

static size_t place(const struct fuzz_op *op) {
    return (size_t)op->slot * (MODEL_CELLS / 256);
}

/* Operations of one thread */

static void detach(struct subject_thread *thread) {
    struct cache *cache = thread->cache;
    thread->cache = NULL;
    if (cache)
        instance_detach(instance, cache);
}

static void run_exit(void *thread_state, const struct fuzz_op *op) {
    static const char *const ways[4] = {"ends", "ends", "gives its cache up", "dies unannounced"};
    struct subject_thread *thread = thread_state;
    unsigned way = op->variant % 4;
    FUZZ_TRACE("the thread %s", ways[way]);
    if (way != 3)
        detach(thread);
    if (way != 2)
        threads_renew();
    thread->cache = NULL;
    thread->is_ending = way == 2;
}

static void run_limit(void *thread, const struct fuzz_op *op) {
    (void)thread;
    size_t room_bytes = fuzz_size(op, 4 * model->allocator.max_size_bytes);
    size_t base_bytes = op->variant & 4 ? 0 : PEEK(instance->heap.space.footprint_bytes);
    subject.limit_bytes = op->variant % 4 ? base_bytes + room_bytes : SIZE_MAX;
    subject.has_had_limit |= subject.limit_bytes != SIZE_MAX;
    FUZZ_TRACE("set the limit to %zd", subject.limit_bytes);
    instance_set_limit(instance, subject_caller("limit").cache, subject.limit_bytes);
}

static void tick_hook(uint64_t now_ns) {
    FUZZ_CHECK(now_ns <= subject.fake.now_ns, "tick-time", "it is in the future");
}

static void run_configure(void *thread, const struct fuzz_op *op) {
    (void)thread;
    struct options options = DEFAULT_OPTIONS;
    options.limit_bytes = subject.limit_bytes;
    options.fit = op->variant % 3;
    options.background = op->count % 4 != 0 && !subject.memory_bytes;
    options.huge_pages = op->count / 4 % 4 != 0 && !subject.memory_bytes;
    bool is_diverted = op->slot % 4 == 3;
    FUZZ_TRACE("set fit %zu, background %zu, huge pages %zu, diverted %d", options.fit, options.background,
               options.huge_pages, is_diverted);
    options_apply(&options, instance, subject_caller("configure").cache);
    caches_divert(&instance->caches, is_diverted);
    instance->background.tick_hook = is_diverted ? tick_hook : NULL;
}

static bool free_a_block(size_t size_bytes, void *context) {
    size_t cell = model_live_cell(model, (uintptr_t)context);
    FUZZ_TRACE("    out of memory for %zu bytes", size_bytes);
    if (cell == MODEL_NO_CELL || cell - (uintptr_t)context >= 32)
        return false;
    FUZZ_CHECK(!subject.is_in_oom_handler, "handler-reentered", "it was called from within itself");
    subject.is_in_oom_handler = true;
    /* One that allocates and fails must not be called again for that. */
    if (cell % 4 == 3 && !subject.is_concurrent)
        request_call_oom_handler(&(struct caller){.instance = instance}, size_bytes);
    model_free(model, cell, false);
    subject.is_in_oom_handler = false;
    return true;
}

static void run_oom_handler(void *thread, const struct fuzz_op *op) {
    (void)thread;
    FUZZ_TRACE("%s the out-of-memory handler", op->variant % 4 ? "set" : "remove");
    instance_set_oom_handler(instance, op->variant % 4 ? free_a_block : NULL, (void *)place(op));
}

static bool allocate(const struct fuzz_op *op, size_t size_bytes) {
    return model_is_within_budget(model) &&
           model_request(model, model_empty_cell(model, place(op)),
                         (struct model_request){MODEL_MALLOC, size_bytes, 0});
}

static void free_nearest(const struct fuzz_op *op) {
    model_free(model, model_live_cell(model, place(op)), false);
}

static size_t size_of(const struct fuzz_op *op) {
    return fuzz_size(op, model->allocator.max_size_bytes);
}

static void run_fork(void *thread_state, const struct fuzz_op *op) {
    struct subject_thread *self = thread_state;
    FUZZ_TRACE("fork");
    instance_before_fork(instance);
    /* As another library's handler may. */
    if (op->variant & 2 && allocate(op, size_of(op)))
        free_nearest(op);
    /* The threads share their thread-local storage, where one that vanished in the handler would leave a
     * mark. */
    bool is_child = op->variant & 1 && !subject.is_in_oom_handler;
    FUZZ_TRACE("go on in the %s", is_child ? "child" : "parent");
    if (!is_child) {
        instance_after_fork_in_parent(instance);
        return;
    }
    subject.has_lost_blocks |= threads_end_others();
    for (struct subject_thread *other = subject.threads; other < subject.threads + PROGRAM_THREAD_COUNT;
         other++)
        if (other != self)
            other->cache = NULL;
    instance_after_fork_in_child(instance, self->cache);
}

/* Repeated rounds are what earn longer lists, larger budgets, spares and an allowance. */
static void run_waves(void *thread, const struct fuzz_op *op) {
    (void)thread;
    for (unsigned round = 0; round < 2U + op->variant % 4; round++) {
        size_t count = 0;
        while (count < fuzz_count(op) && allocate(op, size_of(op) + (op->variant & 4 ? count * 48 : 0)))
            count++;
        while (count--)
            free_nearest(op);
    }
}

/* Small blocks, of which a few survive on each page. */
static void run_thin_out(void *thread, const struct fuzz_op *op) {
    (void)thread;
    size_t size_bytes = SLAB_MAX_BYTES - fuzz_size(op, SLAB_MAX_BYTES - 1), stride = 2 + op->variant % 16;
    for (size_t count = 0; count < fuzz_count(op) && allocate(op, size_bytes);)
        count++;
    for (size_t cell = place(op); cell < min_size(place(op) + fuzz_count(op), MODEL_CELLS); cell++)
        if (cell % stride && model_live_cell(model, cell) == cell)
            model_free(model, cell, false);
}

static void run_good_size(void *thread, const struct fuzz_op *op) {
    (void)thread;
    size_t size_bytes = size_of(op), good_bytes = request_good_size(instance, size_bytes);
    size_t cell = model_empty_cell(model, place(op));
    FUZZ_CHECK(good_bytes >= size_bytes && request_good_size(instance, SIZE_MAX - size_bytes) == 0,
               "good-size", "%zu is said to be good for %zu", good_bytes, size_bytes);
    size_t refusal_count = subject.fake.refusal_count;
    if (allocate(op, size_bytes) && !subject.has_had_limit && refusal_count == subject.fake.refusal_count)
        FUZZ_CHECK(model->cells[cell].usable_bytes == good_bytes || subject.is_concurrent, "good-size",
                   "%zu was foretold", good_bytes);
}

static const struct fuzz_operation thread_operations[] = {
    {"exit", 5, run_exit},
    {"limit", 3, run_limit},
    {"configure", 2, run_configure},
    {"oom-handler", 1, run_oom_handler},
    {"fork", 2, run_fork},
    {"waves", 5, run_waves},
    {"thin-out", 3, run_thin_out},
    {"good-size", 1, run_good_size},
    {0},
};

enum { DRIVER_FIRST_CODE = MODEL_CODE_COUNT + 22 };

static void *carry_out(void *thread_state) {
    struct subject_thread *thread = thread_state;
    const struct space *space = &instance->heap.space;
    size_t footprint_bytes = space->footprint_bytes, limit_bytes = subject.limit_bytes;
    if (!model_step(model, &thread->op))
        fuzz_dispatch(thread_operations, MODEL_CODE_COUNT, thread, &thread->op);
    FUZZ_CHECK(subject.is_concurrent || space->footprint_bytes <= max_size(footprint_bytes, limit_bytes),
               "limit-passed", "the footprint rose to %zu", (size_t)space->footprint_bytes);
    return NULL;
}

/* Operations of the driver */

unsigned subject_thread_for(const struct fuzz_op *op) {
    return op->shape / 8U % subject.thread_count;
}

static void start(unsigned thread, const struct fuzz_op *op, void *(*body)(void *), size_t step_count) {
    threads_assign(thread, body, &subject.threads[thread]);
    subject.threads[thread].op = *op;
    threads_run(thread, step_count);
    if (step_count == ALL_STEPS && !subject.is_concurrent)
        threads_settle();
}

void subject_run_alone(unsigned thread, const struct fuzz_op *op, void *(*body)(void *)) {
    threads_settle();
    start(thread, op, body, ALL_STEPS);
    threads_settle();
}

static void run_tick(void *step_count, const struct fuzz_op *op) {
    for (size_t left = op->count % 8; left > 0; left--)
        threads_run(SPAWNED_THREAD, ALL_STEPS);
    threads_run(SPAWNED_THREAD, *(size_t *)step_count);
}

static void run_rest(void *unused, const struct fuzz_op *op) {
    (void)unused, (void)op;
    FUZZ_TRACE("rest");
    threads_settle();
    for (uint64_t end_ns = subject.fake.now_ns + REST_NS; subject.fake.now_ns < end_ns;) {
        subject.fake.now_ns += TICK_NS;
        threads_run(SPAWNED_THREAD, ALL_STEPS);
        threads_settle();
    }
    if (!subject.fake.fault_count && !subject.has_lost_blocks)
        audit_rested();
}

static void run_audit(void *unused, const struct fuzz_op *op) {
    (void)unused, (void)op;
    threads_settle();
    audit_all();
}

static void *produce(void *thread) {
    const struct fuzz_op *op = &((struct subject_thread *)thread)->op;
    for (size_t count = 0; count < fuzz_count(op) && allocate(op, size_of(op));)
        count++;
    return NULL;
}

static void *consume(void *thread) {
    const struct fuzz_op *op = &((struct subject_thread *)thread)->op;
    for (size_t count = 0; count < fuzz_count(op) && model_is_within_budget(model); count++)
        free_nearest(op);
    return NULL;
}

/* One thread frees what another allocates. */
static void run_pipeline(void *step_count, const struct fuzz_op *op) {
    unsigned producer = subject_thread_for(op), consumer = (producer + 1) % subject.thread_count;
    for (unsigned round = 0; round <= op->variant % 4U; round++) {
        start(producer, op, produce, ALL_STEPS);
        start(consumer, op, consume, *(size_t *)step_count);
    }
}

static void *come_and_go(void *thread_state) {
    struct subject_thread *thread = thread_state;
    if (thread->op.count % 2 && allocate(&thread->op, size_of(&thread->op)))
        free_nearest(&thread->op);
    run_exit(thread, &thread->op);
    return NULL;
}

static void run_exit_all(void *step_count, const struct fuzz_op *op) {
    for (unsigned thread = 0; thread < subject.thread_count; thread++)
        start(thread, op, come_and_go, *(size_t *)step_count);
}

/* Spells of growth by whole arenas, with lulls between them in which the newest blocks go. Huge pages are
 * asked for, given up and purged around only at this scale, so it gets a budget of its own. */
static void *grow_in_spells(void *thread) {
    const struct fuzz_op *op = &((struct subject_thread *)thread)->op;
    size_t size_bytes = model->allocator.max_size_bytes / (4 + op->multiple % 8), count = 4 + op->count % 16;
    model->page_budget = max_size(model->page_budget, SPELLS_PAGE_BUDGET);
    subject.fake.memory_looks_dense = op->variant % 4;
    for (; count; count /= 3) {
        size_t newest = MODEL_NO_CELL;
        for (size_t i = 0; i < count; i++) {
            size_t cell = model_empty_cell(model, place(op));
            newest = allocate(op, size_bytes) ? cell : newest;
        }
        if (count < 3 || op->variant & 4)
            model_free(model, newest, false);
        subject.fake.now_ns += op->variant / 8 * TICK_NS;
    }
    if (op->multiple / 8 % 4)
        model->allocator.trim(model->allocator.context);
    return NULL;
}

static void run_spells(void *step_count, const struct fuzz_op *op) {
    start(subject_thread_for(op), op, grow_in_spells, *(size_t *)step_count);
}

static const struct fuzz_operation driver_operations[] = {
    {"tick", 6, run_tick},
    {"rest", 1, run_rest},
    {"audit", 2, run_audit},
    {"pipeline", 3, run_pipeline},
    {"exit-all", 1, run_exit_all},
    {"spells", 1, run_spells},
    {0},
};

void subject_step(const struct fuzz_op *op, size_t step_count) {
    if (op->code < DRIVER_FIRST_CODE)
        start(subject_thread_for(op), op, carry_out, step_count);
    else if (!fake_os_step(&subject.fake, op))
        fuzz_dispatch(driver_operations, DRIVER_FIRST_CODE, &step_count, op);
}

/* Closing */

static void *close_instance(void *self) {
    fuzz_begin("close");
    audit_all();
    fake_os_recover(&subject.fake);
    if (!subject.ends_with_live_blocks) {
        model_free_all(model);
        for (size_t i = 0; i < PROGRAM_THREAD_COUNT; i++)
            detach(&subject.threads[i]);
        ((struct subject_thread *)self)->is_ending = true;
        instance_allow_background(instance, false);
        instance_trim(instance, NULL, "malloc_trim");
        audit_empty();
    }
    subject.fake.live = NULL;
    instance_destroy(instance);
    FUZZ_CHECK(subject.fake.mappings.count == !!subject.memory_bytes || subject.has_lost_blocks, "leak",
               "%zu mappings outlive the heap", subject.fake.mappings.count);
    return NULL;
}

void subject_close(void) {
    subject_run_alone(0, &(struct fuzz_op){0}, close_instance);
    fake_os_destroy(&subject.fake);
}
