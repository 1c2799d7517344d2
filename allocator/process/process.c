#include "allocator/process/process.h"

#include "allocator/os_linux.h"

#include <pthread.h>
#include <stdlib.h>

struct instance process_instance;

/* The fast path of `free` reads a slot even through a closed gate. These are never written, so never
 * resident. */
static atomic_uintptr_t empty_slots[ARENA_SLOT_COUNT];
static struct cache not_yet_attached = {.address_gate = ADDRESS_GATE_CLOSED, .arena_slots = empty_slots};
static struct cache detached = {.address_gate = ADDRESS_GATE_CLOSED, .arena_slots = empty_slots};
_Thread_local struct cache *thread_cache = &not_yet_attached;

static struct os linux_os;
static struct options options = DEFAULT_OPTIONS;
static struct lock options_lock = {.os = &linux_os};
static pthread_once_t start_once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_exit_key;
static bool is_usable;
static atomic_flag has_fork_handlers = ATOMIC_FLAG_INIT;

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
    lock_hold_for_fork(&options_lock);
    instance_before_fork(&process_instance);
}

static void after_fork_in_parent(void) {
    instance_after_fork_in_parent(&process_instance);
    lock_release_after_fork(&options_lock);
    if (stdio_list_unlock)
        stdio_list_unlock();
}

static void after_fork_in_child(void) {
    instance_after_fork_in_child(&process_instance, own_cache());
    lock_release_after_fork(&options_lock);
    if (stdio_list_reset)
        stdio_list_reset();
}

static void register_fork_handlers(void) {
    if (!atomic_flag_test_and_set(&has_fork_handlers))
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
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
    bool all_good = options_parse(&options, text, &linux_os);
    options_apply(&options, caller.instance, caller.cache);
    lock_release(&options_lock);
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
