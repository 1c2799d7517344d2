#include "allocator/process/process.h"

#include "allocator/os_linux.h"
#include "allocator/process/sampling.h"
#include "allocator/process/unwinder.h"

#include <pthread.h>
#include <stdlib.h>

struct instance process_instance;

static struct cache not_yet_attached = {.address_gate = ADDRESS_GATE_CLOSED};
static struct cache detached = {.address_gate = ADDRESS_GATE_CLOSED};
_Thread_local struct cache *thread_cache = &not_yet_attached;

static struct os linux_os;
static struct options options = DEFAULT_OPTIONS;
static struct lock options_lock = {.os = &linux_os};
static pthread_once_t start_once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_exit_key;
static bool is_usable;
static atomic_flag has_fork_handlers = ATOMIC_FLAG_INIT;
static const struct process_hooks *_Atomic newest_hooks;
static const struct process_hooks *forking_hooks; /* Those that the fork in progress has run. */

static struct cache *own_cache(void) {
    return thread_cache->caches ? thread_cache : NULL;
}

static void end_thread(void *cache) {
    thread_cache = &detached;
    instance_detach(&process_instance, cache);
}

static void start(void) {
    os_linux_init(&linux_os);
    is_usable = pthread_key_create(&thread_exit_key, end_thread) == 0 &&
                instance_init(&process_instance, &linux_os, ARENA_ALIGNMENT);
}

/* glibc's fork takes this lock after the handlers have run. Its holder may be waiting for a stream whose
 * holder is in malloc, so it must come before our locks. It is recursive, and glibc resets it in the child.
 */
extern void stdio_list_lock(void) __asm__("_IO_list_lock") __attribute__((weak));
extern void stdio_list_unlock(void) __asm__("_IO_list_unlock") __attribute__((weak));
extern void stdio_list_reset(void) __asm__("_IO_list_resetlock") __attribute__((weak));

static void before_fork(void) {
    if (stdio_list_lock)
        stdio_list_lock();
    unwinder_before_fork(&linux_os);
    const struct process_hooks *newest = newest_hooks;
    for (const struct process_hooks *hooks = newest; hooks; hooks = hooks->next)
        if (hooks->before_fork)
            hooks->before_fork();
    lock_hold_for_fork(&options_lock);
    forking_hooks = newest;
    instance_before_fork(&process_instance);
    sampling_before_fork();
}

static void run_hooks_after_fork(const struct process_hooks *hooks, bool is_child) {
    if (!hooks)
        return;
    run_hooks_after_fork(hooks->next, is_child);
    void (*hook)(void) = is_child ? hooks->after_fork_in_child : hooks->after_fork_in_parent;
    if (hook)
        hook();
}

static void finish_fork(bool is_child) {
    const struct process_hooks *hooks = forking_hooks;
    sampling_after_fork();
    lock_release_after_fork(&options_lock);
    run_hooks_after_fork(hooks, is_child);
}

static void after_fork_in_parent(void) {
    instance_after_fork_in_parent(&process_instance);
    finish_fork(false);
    unwinder_after_fork_in_parent();
    if (stdio_list_unlock)
        stdio_list_unlock();
}

static void after_fork_in_child(void) {
    unwinder_after_fork_in_child(PEEK(process_instance.caches.thread_count) > (own_cache() != NULL));
    instance_after_fork_in_child(&process_instance, own_cache());
    finish_fork(true);
    if (stdio_list_reset)
        stdio_list_reset();
}

/* musl's fork also takes its list of streams after the handlers, and that lock is not recursive. But if there
 * are threads it then calls its allocator, whose place a static link lets us take. */
static void join_musl_fork(int stage) {
    if (is_usable)
        (stage < 0 ? before_fork : stage ? after_fork_in_child : after_fork_in_parent)();
}

void musl_fork_hook(int stage) __asm__("__malloc_atfork") __attribute__((weak, alias("join_musl_fork")));
extern const char only_in_static_musl[] __asm__("__stdio_ofl_lockptr") __attribute__((weak));

/* With no threads the hook is skipped, but the cache must still learn its owner's new id. */
static void after_fork_in_musl_child(void) {
    before_fork();
    after_fork_in_child();
}

static void register_fork_handlers(void) {
    if (atomic_flag_test_and_set(&has_fork_handlers))
        return;
    if (only_in_static_musl && musl_fork_hook == join_musl_fork)
        pthread_atfork(NULL, NULL, after_fork_in_musl_child);
    else
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static void run_tick_hooks(uint64_t now_ns) {
    for (const struct process_hooks *hooks = newest_hooks; hooks; hooks = hooks->next)
        if (hooks->tick)
            hooks->tick(now_ns);
}

void process_add_hooks(struct process_hooks *hooks) {
    hooks->next = newest_hooks;
    while (!atomic_compare_exchange_weak(&newest_hooks, &hooks->next, hooks)) {
    }
    process_instance.background.tick_hook = run_tick_hooks;
}

static COLD bool attach_thread(void) {
    pthread_once(&start_once, start);
    if (!is_usable)
        return false;
    struct cache *cache = caches_attach(&process_instance.caches);
    if (cache) {
        /* In this order, because the calls below may allocate. */
        thread_cache = cache;
        pthread_setspecific(thread_exit_key, cache);
    }
    /* Another library's constructor may start threads and fork before ours has run. */
    if (PEEK(process_instance.caches.thread_count) > 1)
        register_fork_handlers();
    return true;
}

struct caller process_caller(const char *call, const void *site) {
    if (UNLIKELY(thread_cache == &not_yet_attached) && !attach_thread())
        return (struct caller){0};
    return (struct caller){&process_instance, own_cache(), call, site};
}

bool process_configure(const char *text) {
    struct caller caller = process_caller("bh_configure", NULL);
    if (!caller.instance)
        return false;
    lock_acquire(&options_lock);
    bool was_profiling = options.profile, all_good = options_parse(&options, text, &linux_os);
    bool starts_profiling = options.profile && !was_profiling;
    options_apply(&options, caller.instance, caller.cache);
    sampling_configure(&caller, &options);
    lock_release(&options_lock);
    if (starts_profiling)
        unwinder_start();
    return all_good;
}

struct options process_options(void) {
    lock_acquire(&options_lock);
    struct options copy = options;
    lock_release(&options_lock);
    return copy;
}

/* Calls can come before this, from the loader and from other constructors, but the environment cannot be read
 * and fork handlers cannot be registered from inside just any of them. */
__attribute__((constructor(101))) static void start_process(void) {
    const char *text = secure_getenv("BUDDYHEAP_OPTIONS");
    process_configure(text ? text : "");
    if (is_usable)
        register_fork_handlers();
}
