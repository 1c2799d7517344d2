#include "allocator/api/registry.h"

#include <pthread.h>

/* How often heaps that are in use tick for those that are not. */
#define SWEEP_INTERVAL_NS (5 * TICK_NS)

/* Each holds an arena's address space. */
enum { SPARE_MAX_COUNT = 2 };
/* All that destroyed heaps may keep resident in a program that makes no further call. */
#define SPARES_MAX_BYTES (24 * MIB)

struct registry registry;
_Thread_local unsigned thread_number;

static pthread_once_t start_once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_exit_key;
/* Guarded by registry.lock. */
static uint64_t numbers_in_use[THREAD_NUMBER_COUNT / 64] = {1 << THREAD_UNNUMBERED |
                                                            1 << THREAD_WITHOUT_NUMBER};
static size_t end_number; /* No thread has had this number or a higher one. */
static struct bh_heap *spares[SPARE_MAX_COUNT];
static size_t spare_count;
static bool spares_are_in_demand; /* A heap has been created since the last sweep. */

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares its argument.
#define FOR_EACH_HEAP(heap_) for (struct bh_heap *heap_ = registry.first; heap_; (heap_) = (heap_)->next)

static struct cache *own_cache(const struct bh_heap *heap) {
    return heap->sole_cache ? heap->sole_cache : fast_cache_of(heap);
}

static void end_thread(void *unused) {
    (void)unused;
    unsigned number = thread_number;
    thread_number = THREAD_WITHOUT_NUMBER;
    lock_acquire(&registry.lock);
    FOR_EACH_HEAP(heap) {
        if (heap->thread_mask && heap->caches[number]) {
            instance_detach(&heap->instance, heap->caches[number]);
            heap->caches[number] = NULL;
        }
    }
    bitmap_clear(numbers_in_use, number);
    lock_release(&registry.lock);
}

static COLD void number_thread(void) {
    thread_number = THREAD_WITHOUT_NUMBER;
    lock_acquire(&registry.lock);
    size_t number = bitmap_run_end(numbers_in_use, 0, THREAD_NUMBER_COUNT, true);
    if (number < THREAD_NUMBER_COUNT && pthread_setspecific(thread_exit_key, &registry) == 0) {
        bitmap_set(numbers_in_use, number);
        thread_number = (unsigned)number;
        end_number = max_size(end_number, number + 1);
    }
    lock_release(&registry.lock);
}

static void before_fork(void) {
    lock_hold_for_fork(&registry.lock);
    FOR_EACH_HEAP(heap) {
        if (guard_of(heap))
            lock_hold_for_fork(&heap->guard.lock);
        instance_before_fork(&heap->instance);
    }
}

static void after_fork_in_parent(void) {
    FOR_EACH_HEAP(heap) {
        instance_after_fork_in_parent(&heap->instance);
        if (guard_of(heap))
            lock_release_after_fork(&heap->guard.lock);
    }
    lock_release_after_fork(&registry.lock);
}

static void forget_other_threads(void) {
    for (size_t number = THREAD_WITHOUT_NUMBER + 1;
         (number = bitmap_run_end(numbers_in_use, number, THREAD_NUMBER_COUNT, false)) < THREAD_NUMBER_COUNT;
         number++) {
        if (number == thread_number)
            continue;
        bitmap_clear(numbers_in_use, number);
        FOR_EACH_HEAP(heap) {
            if (heap->thread_mask && heap->caches[number])
                heap->caches[number] = NULL;
        }
    }
}

static void after_fork_in_child(void) {
    forget_other_threads();
    FOR_EACH_HEAP(heap) {
        instance_after_fork_in_child(&heap->instance, own_cache(heap));
        if (guard_of(heap))
            lock_release_after_fork(&heap->guard.lock);
    }
    lock_release_after_fork(&registry.lock);
}

void registry_unmap(struct bh_heap *heap) {
    struct os *os = guard_of(heap) ? registry.lock.os : heap->instance.heap.space.os;
    instance_destroy(&heap->instance);
    os->unmap(os, heap, heap->memory.size_bytes);
}

bool registry_keep_spare(struct bh_heap *heap) {
    lock_acquire(&registry.lock);
    size_t total_bytes = PEEK(heap->instance.heap.space.footprint_bytes);
    for (size_t i = 0; i < spare_count; i++)
        total_bytes += PEEK(spares[i]->instance.heap.space.footprint_bytes);
    bool has_room = spare_count < SPARE_MAX_COUNT && total_bytes <= SPARES_MAX_BYTES;
    if (has_room)
        spares[spare_count++] = heap;
    lock_release(&registry.lock);
    return has_room;
}

struct bh_heap *registry_take_spare(void) {
    lock_acquire(&registry.lock);
    struct bh_heap *heap = spare_count ? spares[--spare_count] : NULL;
    spares_are_in_demand = true;
    lock_release(&registry.lock);
    return heap;
}

static void drop_spares(void) REQUIRES(registry.lock) {
    while (spare_count)
        registry_unmap(spares[--spare_count]);
}

void registry_drop_spares(void) {
    lock_acquire(&registry.lock);
    drop_spares();
    lock_release(&registry.lock);
}

/* A heap that nobody calls cannot tick for itself. */
static void sweep(uint64_t now_ns) {
    if (excess(now_ns, PEEK(registry.swept_ns)) < SWEEP_INTERVAL_NS || !lock_try(&registry.lock))
        return;
    POKE(registry.swept_ns, now_ns);
    if (!spares_are_in_demand)
        drop_spares();
    spares_are_in_demand = false;
    FOR_EACH_HEAP(listed) {
        struct heap *heap = &listed->instance.heap;
        if (!PEEK(heap->purging_is_deferred) && !heap->space.only_arena) {
            caches_drain_parked(&listed->instance.caches);
            heap_tick(heap, heap->space.os->now_ns(heap->space.os));
        }
    }
    lock_release(&registry.lock);
}

static void start(void) {
    struct caller caller = process_caller("bh_heap_create", NULL);
    if (!caller.instance || pthread_key_create(&thread_exit_key, end_thread) != 0)
        return;
    lock_init(&registry.lock, caller.instance->heap.space.os);
    static struct process_hooks hooks = {before_fork, after_fork_in_parent, after_fork_in_child,
                                         .tick = sweep};
    process_add_hooks(&hooks);
}

struct os *registry_start(void) {
    pthread_once(&start_once, start);
    return registry.lock.os;
}

/* So that the first heap in a caller's memory makes no system call either. */
__attribute__((constructor(102))) static void start_early(void) {
    registry_start();
}

void registry_add(struct bh_heap *heap) {
    lock_acquire(&registry.lock);
    heap->number = ++registry.last_number;
    heap->previous = NULL;
    heap->next = registry.first;
    if (heap->next)
        heap->next->previous = heap;
    registry.first = heap;
    /* Made by another library's fork handler, between ours. */
    if (PEEK(registry.lock.forking_thread)) {
        if (guard_of(heap))
            lock_hold_for_fork(&heap->guard.lock);
        instance_before_fork(&heap->instance);
    }
    lock_release(&registry.lock);
}

void registry_remove(struct bh_heap *heap) {
    lock_acquire(&registry.lock);
    *(heap->previous ? &heap->previous->next : &registry.first) = heap->next;
    if (heap->next)
        heap->next->previous = heap->previous;
    for (size_t number = 0; number < end_number && number <= heap->thread_mask; number++)
        heap->caches[number] = NULL;
    lock_release(&registry.lock);
}

static COLD struct cache *attach_thread(struct bh_heap *heap) {
    if (thread_number == THREAD_UNNUMBERED)
        number_thread();
    if (thread_number != THREAD_WITHOUT_NUMBER)
        heap->caches[thread_number] = caches_attach(&heap->instance.caches);
    return fast_cache_of(heap);
}

struct caller registry_caller(struct bh_heap *heap, const char *call, const void *site) {
    if (!heap)
        return process_caller(call, site);
    struct cache *cache = own_cache(heap);
    if (UNLIKELY(!cache) && heap->thread_mask)
        cache = attach_thread(heap);
    if (cache)
        sweep(cache->polled_ns);
    return (struct caller){&heap->instance, cache, call, site};
}

static bool has_block(struct instance *instance, const void *address, struct block *block) {
    return heap_identify(&instance->heap, address, block) == MISTAKE_NONE;
}

static NOINLINE void reject_if_anothers(const struct caller *caller, const void *address) {
    struct block block;
    if (has_block(caller->instance, address, &block) || !registry_start())
        return;
    lock_acquire(&registry.lock);
    bool is_anothers = has_block(&process_instance, address, &block);
    FOR_EACH_HEAP(heap) {
        is_anothers = is_anothers || has_block(&heap->instance, address, &block);
    }
    lock_release(&registry.lock);
    if (is_anothers)
        mistake_report(caller->instance->heap.space.os, MISTAKE_WRONG_OWNER, caller->call, address,
                       block.size_bytes);
}

struct caller registry_caller_for(struct bh_heap *heap, const char *call, const void *site,
                                  const void *block) {
    struct caller caller = registry_caller(heap, call, site);
    if (UNLIKELY(caller.instance && !space_find_arena(&caller.instance->heap.space, block)))
        reject_if_anothers(&caller, block);
    return caller;
}
