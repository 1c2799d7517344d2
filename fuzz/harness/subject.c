#include "fuzz/harness/subject.h"

#include <errno.h>
#include <string.h>

#include "fuzz/fake_os_ops.h"
#include "fuzz/harness/audit.h"
#include "fuzz/harness/report.h"

struct subject subject;

struct subject_thread *subject_thread(void) {
    return &subject.threads[threads_current()];
}

struct caller subject_caller(const char *call) {
    struct subject_thread *thread = subject_thread();
    if (!thread->cache && !thread->is_ending)
        thread->cache = caches_attach(&subject.instance.caches);
    return (struct caller){&subject.instance, thread->cache, call, (void *)(uintptr_t)(thread->op.slot % 16)};
}

/* The malloc family, as any interface makes it: a fast path, and then a request. */

static struct caller begin_request(const char *call, size_t slack_bytes) {
    subject_thread()->slack_bytes = slack_bytes;
    subject_thread()->faults_at_call = subject.fake.fault_count;
    subject_thread()->refusals_at_call = subject.fake.refusal_count;
    return subject_caller(call);
}

static void *or_enomem(void *block) {
    subject.failure_count += !block;
    if (!block)
        errno = ENOMEM;
    return block;
}

/* The fast paths of `free` are for mapped arenas. */
static bool can_free_quickly(struct caller caller) {
    return caller.cache && !subject.memory_bytes;
}

static void *allocate(const char *call, size_t size_bytes, bool zeroed) {
    struct caller caller = begin_request(call, 0);
    void *block = caller.cache ? cache_try_alloc(caller.cache, size_bytes, caller.site) : NULL;
    if (!block && caller.cache && subject.instance.caches.is_diverted)
        block = cache_try_alloc_diverted(caller.cache, size_bytes, caller.site);
    if (block)
        return zeroed ? memset(block, 0, size_bytes) : block;
    struct request request = {.size_bytes = size_bytes, .alignment = MIN_ALIGNMENT, .zeroed = zeroed};
    return or_enomem(request_alloc(&caller, request));
}

static void *call_malloc(void *unused, size_t size_bytes) {
    (void)unused;
    return allocate("malloc", size_bytes, false);
}

static void *call_calloc(void *unused, size_t count, size_t each_bytes) {
    (void)unused;
    size_t size_bytes;
    return allocate("calloc", __builtin_mul_overflow(count, each_bytes, &size_bytes) ? SIZE_MAX : size_bytes,
                    true);
}

static void *call_aligned_alloc(void *unused, size_t alignment, size_t size_bytes) {
    (void)unused;
    if (!is_power_of_two(alignment)) {
        errno = EINVAL;
        return NULL;
    }
    struct caller caller = begin_request("aligned_alloc", alignment);
    void *block = caller.cache && size_bytes <= BIN_MAX_BYTES && alignment <= PAGE_BYTES
                      ? cache_try_alloc_bin(caller.cache, bin_for_aligned(size_bytes, alignment), caller.site)
                      : NULL;
    struct request request = {.size_bytes = size_bytes, .alignment = alignment};
    return block ? block : or_enomem(request_alloc(&caller, request));
}

static void call_free(void *unused, void *block) {
    (void)unused;
    struct caller caller = subject_caller("free");
    if (!(can_free_quickly(caller) && cache_try_free(caller.cache, block)) && block)
        request_free(&caller, block);
}

static void call_free_sized(void *unused, void *block, size_t size_bytes) {
    (void)unused;
    struct caller caller = subject_caller("free_sized");
    if (!(can_free_quickly(caller) && cache_try_free_sized(caller.cache, block, size_bytes)) && block)
        request_free_sized(&caller, block, size_bytes, 0);
}

static void call_free_aligned_sized(void *unused, void *block, size_t alignment, size_t size_bytes) {
    (void)unused;
    struct caller caller = subject_caller("free_aligned_sized");
    request_free_sized(&caller, block, size_bytes, alignment);
}

static void *call_realloc(void *unused, void *block, size_t size_bytes) {
    if (!block)
        return allocate("realloc", size_bytes, false);
    if (!size_bytes) {
        call_free(unused, block);
        return NULL;
    }
    /* The model counts the old block as a gap meanwhile, so no gap shows that the new one would have fitted.
     */
    struct caller caller = begin_request("realloc", subject.memory_bytes);
    void *moved = NULL, *unfreed = NULL;
    if (can_free_quickly(caller))
        moved = request_try_realloc(caller.cache, block, size_bytes, caller.site, &unfreed);
    if (unfreed)
        request_free(&caller, unfreed);
    return moved ? moved : or_enomem(request_realloc(&caller, block, size_bytes));
}

static size_t call_usable_size(void *unused, void *block) {
    (void)unused;
    struct caller caller = subject_caller("malloc_usable_size");
    return request_usable_size(&caller, block);
}

static void call_trim(void *unused) {
    (void)unused;
    size_t fault_count = subject.fake.fault_count;
    instance_trim(&subject.instance, subject_caller("malloc_trim").cache, "malloc_trim");
    if (!subject.is_concurrent && subject.fake.fault_count == fault_count)
        audit_trimmed();
}

static bool may_fail(void *unused, size_t size_bytes) {
    (void)unused;
    return audit_failure(size_bytes);
}

/* Setting up */

static bool init_in_memory(const uint8_t *setup) {
    struct os *os = &subject.fake.os;
    subject.memory_bytes = (8 * KIB << setup[5] % 10) + setup[6] * (size_t)61;
    /* It ends where the mapping does, so that an overrun faults. */
    size_t mapped_bytes = round_up(subject.memory_bytes, os->page_bytes);
    char *memory = os->map(os, NULL, mapped_bytes, os->page_bytes);
    memory += mapped_bytes - subject.memory_bytes;
    memset(memory, 0xa5, min_size(subject.memory_bytes, 256 * KIB));
    FUZZ_TRACE("a heap in the %zu bytes at %p", subject.memory_bytes, (void *)memory);
    return instance_init_in_memory(&subject.instance, os, memory, subject.memory_bytes);
}

static bool init_mapped(const uint8_t *setup, size_t arena_bytes) {
    FUZZ_TRACE("a heap with arenas of %zu bytes", arena_bytes);
    fake_os_fail(&subject.fake, FAKE_MAP, 0, setup[5] == UINT8_MAX);
    if (!instance_init(&subject.instance, &subject.fake.os, arena_bytes))
        return false;
    instance_allow_background(&subject.instance, setup[6] % 4 != 3);
    return true;
}

bool subject_open(const uint8_t setup[static FUZZ_RECORD_BYTES], bool is_concurrent) {
    /* Mostly small, so that arenas fill and empty within one input. 0 is a heap in its caller's memory. */
    static const size_t arena_sizes[8] = {MIB,     256 * KIB, 448 * KIB,       2 * MIB,
                                          4 * MIB, 8 * MIB,   ARENA_ALIGNMENT, 0};
    size_t arena_bytes = arena_sizes[setup[1] % 8];
    memset(&subject.instance, 0, sizeof subject.instance);
    memset(subject.threads, 0, sizeof subject.threads);
    subject.thread_count = 1 + (setup[2] + 2) % PROGRAM_THREAD_COUNT;
    subject.is_concurrent = is_concurrent;
    subject.ends_with_live_blocks = setup[7] % 4 == 3;
    subject.limit_bytes = SIZE_MAX;
    subject.memory_bytes = subject.failure_count = 0;
    subject.has_lost_blocks = subject.has_had_limit = false;
    fake_os_open(&subject.fake, setup[0]);
    threads_init(&subject.fake, setup[3]);
    if (!(arena_bytes ? init_mapped(setup, arena_bytes) : init_in_memory(setup))) {
        fake_os_destroy(&subject.fake);
        return false;
    }
    heap_set_fit_policy(&subject.instance.heap, (enum fit_policy)(setup[4] % 3));
    size_t scale_bytes = arena_bytes ? arena_bytes : subject.memory_bytes;
    struct model_allocator allocator = {
        .malloc = call_malloc,
        .free = call_free,
        .usable_size = call_usable_size,
        .calloc = call_calloc,
        .realloc = call_realloc,
        .aligned_alloc = call_aligned_alloc,
        .trim = call_trim,
        .free_sized = call_free_sized,
        .free_aligned_sized = call_free_aligned_sized,
        .may_fail = may_fail,
        .max_size_bytes = scale_bytes,
        .max_alignment_bytes = (size_t)2 << floor_log2(scale_bytes),
        .max_live_bytes = min_size(24 * scale_bytes, 160 * MIB),
        /* Small arenas make blocks huge at sizes for which a large kernel page is much waste. */
        .differences =
            arena_bytes / 256 < subject.fake.os.page_bytes && subject.fake.os.page_bytes > PAGE_BYTES
                ? DIFFERENCE_WASTE
                : 0,
    };
    model_init(&subject.model, &allocator);
    /* Most inputs are kept short of page faults, and of bulk where the details of a race are what matters. */
    if (setup[7] < 224) {
        subject.model.page_budget /= 16;
        subject.model.call_budget /= is_concurrent ? 16 : 1;
    }
    subject.fake.live = &subject.model.live;
    return true;
}
