#include "allocator/api/lifetime.h"

#include "allocator/api/debugger.h"
#include "allocator/api/recycle.h"

#include <string.h>

_Static_assert((int)BH_FIT_BEST == FIT_BEST && (int)BH_FIT_FIRST == FIT_FIRST &&
                   (int)BH_FIT_WORST == FIT_WORST,
               "the public policies are the fit tier's");

static size_t struct_bytes(size_t cache_count) {
    return sizeof(struct bh_heap) + cache_count * sizeof(struct cache *);
}

static uint64_t stopped_clock(struct os *os) {
    (void)os;
    return 0;
}

/* Each heap needs a secret of its own, because its memory may hold the tags of the one that was there before.
 */
static uint64_t derived_secret(struct os *os) {
    static _Atomic uint64_t count;
    (void)os;
    uint64_t value = (process_instance.caches.secret + ++count) * 0x9e3779b97f4a7c15U;
    return (value ^ value >> 29) * 0xbf58476d1ce4e5b9U;
}

static void spin(struct os *os, atomic_uint *word, unsigned expected, uint64_t timeout_ns) {
    (void)os, (void)timeout_ns;
    while (PEEK(*word) == expected) {
    }
}

static void wake_nobody(struct os *os, atomic_uint *word) {
    (void)os, (void)word;
}

static int no_thread_id(struct os *os) {
    (void)os;
    return -1;
}

/* The os is reduced to reporting mistakes. Threads get no caches of their own, because only a system call can
 * empty another thread's. */
static struct bh_heap *create_in_memory(const struct os *os, void *memory, size_t size_bytes) {
    struct carver carver = {(uintptr_t)memory};
    struct bh_heap *heap =
        memset(carve(&carver, struct_bytes(1), _Alignof(struct bh_heap)), 0, struct_bytes(1));
    heap->memory = (struct mapping){memory, size_bytes};
    heap->os = (struct os){.page_bytes = PAGE_BYTES,
                           .cpu_count = 1,
                           .now_ns = stopped_clock,
                           .random = derived_secret,
                           .wait = spin,
                           .wake_one = wake_nobody,
                           .thread_id = no_thread_id,
                           .warn = os->warn,
                           .die = os->die};
    return instance_init_in_memory(&heap->instance, &heap->os, (void *)carver.next,
                                   (uintptr_t)memory + size_bytes - carver.next)
               ? heap
               : NULL;
}

static struct bh_heap *create_mapped(struct os *os, bool is_guarded) {
    struct bh_heap *heap = os == registry_start() ? registry_take_spare() : NULL;
    if (heap)
        return heap;
    /* Only the entries of threads that use the heap are ever touched. */
    size_t size_bytes = round_up(struct_bytes(THREAD_NUMBER_COUNT), os->page_bytes);
    heap = os->map(os, NULL, size_bytes, os->page_bytes);
    if (!heap)
        return NULL;
    heap->memory = (struct mapping){(char *)heap, size_bytes};
    if (is_guarded) {
        heap->os = *os;
        guard_wrap_os(&heap->os, os);
    }
    if (instance_init(&heap->instance, is_guarded ? &heap->os : os, ARENA_ALIGNMENT))
        return heap;
    os->unmap(os, heap, size_bytes);
    return NULL;
}

static void release(struct bh_heap *heap) {
    const struct space *space = &heap->instance.heap.space;
    struct mapping memory = heap->memory;
    if (guard_of(heap)) {
        guard_destroy(&heap->guard);
        debugger_forget_mapping(memory.start, memory.size_bytes);
    }
    if (space->only_arena)
        debugger_allow(memory.start, memory.size_bytes);
    else if (space->os != registry_start() || !recycle_instance(&heap->instance) ||
             !registry_keep_spare(heap))
        registry_unmap(heap);
}

static bool is_valid_limit(size_t limit_bytes) {
    return !limit_bytes || limit_bytes >= BH_HEAP_MIN_BYTES;
}

static bool are_valid(const struct bh_heap_options *options) {
    if ((unsigned)options->fit > BH_FIT_WORST ||
        (options->name && strnlen(options->name, BH_NAME_MAX_BYTES + 1) > BH_NAME_MAX_BYTES))
        return false;
    if (!options->memory)
        return !options->memory_bytes && is_valid_limit(options->limit_bytes);
    return !options->limit_bytes && options->memory_bytes >= BH_HEAP_MIN_BYTES &&
           options->memory_bytes <= min_size(PTRDIFF_MAX, UINTPTR_MAX - (uintptr_t)options->memory);
}

static struct bh_heap *create(struct os *os, const struct bh_heap_options *options, bool is_guarded) {
    if (!are_valid(options))
        return fail_with(EINVAL);
    struct bh_heap *heap = options->memory ? create_in_memory(os, options->memory, options->memory_bytes)
                                           : create_mapped(os, is_guarded);
    if (!heap)
        return fail_with(ENOMEM);
    struct instance *instance = &heap->instance;
    strncpy(heap->name, options->name ? options->name : "", BH_NAME_MAX_BYTES);
    heap->thread_mask =
        options->memory || options->single_threaded || is_guarded ? 0 : THREAD_NUMBER_COUNT - 1;
    heap->sole_cache = NULL;
    heap->before_destroy = NULL;
    heap_set_fit_policy(&instance->heap, (enum fit_policy)options->fit);
    instance_set_limit(instance, NULL, options->limit_bytes ? options->limit_bytes : SIZE_MAX);
    instance_set_oom_handler(instance, options->oom_handler, options->oom_context);
    if (is_guarded) {
        debugger_add_mapping(heap->memory.start, heap->memory.size_bytes);
        guard_init(&heap->guard, instance);
    } else if (options->single_threaded && !(heap->sole_cache = caches_attach(&instance->caches))) {
        release(heap);
        return fail_with(ENOMEM);
    }
    /* The fast path of free finds an arena by its alignment, which a caller's memory lacks. */
    heap->caches[0] = options->memory ? NULL : heap->sole_cache;
    registry_add(heap);
    return heap;
}

struct bh_heap *lifetime_create_on(struct os *os, const struct bh_heap_options *options) {
    return registry_start() ? create(os, options, false) : fail_with(ENOMEM);
}

bh_heap *bh_heap_create(const struct bh_heap_options *options) {
    struct os *os = registry_start();
    if (!os)
        return fail_with(ENOMEM);
    struct bh_heap *heap =
        create(os, options ? options : &(struct bh_heap_options){0}, debugger_is_present());
    if (heap && !heap->instance.heap.space.only_arena) {
        POKE(heap->instance.heap.space.huge_pages_wanted,
             PEEK(process_instance.heap.space.huge_pages_wanted));
        instance_allow_background(&heap->instance, PEEK(process_instance.background.is_allowed));
    }
    return heap;
}

void bh_heap_destroy(bh_heap *heap) {
    if (!heap)
        return;
    if (heap->before_destroy)
        heap->before_destroy(heap);
    registry_remove(heap);
    release(heap);
}

const char *bh_heap_name(const bh_heap *heap) {
    return heap ? heap->name : "process";
}

int bh_heap_set_limit(bh_heap *heap, size_t limit_bytes) {
    if (!heap || !is_valid_limit(limit_bytes) || heap->instance.heap.space.only_arena) {
        errno = EINVAL;
        return -1;
    }
    instance_set_limit(&heap->instance, registry_caller(heap, "bh_heap_set_limit", NULL).cache,
                       limit_bytes ? limit_bytes : SIZE_MAX);
    return 0;
}
