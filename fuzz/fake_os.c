#include "fuzz/fake_os.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "fuzz/harness/report.h"

#define GIB (1024 * MIB)
#define HOST_PAGE_BYTES (4 * KIB)
/* So that alignments up to this much give the same offsets in every run. */
#define BASE_ALIGNMENT GIB

struct entry {
    struct fake_os *fake;
    int saved_errno;
};

static struct entry enter(struct fake_os *fake) {
    struct entry entry = {fake, errno};
    pthread_mutex_lock(&fake->mutex);
    return entry;
}

static void leave(const struct entry *entry) {
    pthread_mutex_unlock(&entry->fake->mutex);
    errno = entry->saved_errno;
}

/* Holds the mutex, and keeps errno, until the function returns. */
#define ENTER(fake) __attribute__((cleanup(leave), unused)) const struct entry entry = enter(fake)

static void require_host(bool succeeded) {
    FUZZ_CHECK(succeeded, "harness-failure", "the real kernel refused: %s", strerror(errno));
}

/* Also discards what was there. */
static void *host_map(void *start, size_t size_bytes, int protection) {
    start = mmap(start, size_bytes, protection,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (start ? MAP_FIXED : 0), -1, 0);
    require_host(start != MAP_FAILED);
    if (protection != PROT_NONE)
        madvise(start, size_bytes, MADV_NOHUGEPAGE);
    return start;
}

static bool next_fails(struct fake_os *fake, enum fake_call call) {
    fake->call_count++;
    if (!(fake->failing_calls & call) || !fake->faults_left)
        return false;
    if (fake->passes_left) {
        fake->passes_left--;
        return false;
    }
    FUZZ_TRACE("    (os call of kind %d fails)", call);
    fake->faults_left--;
    fake->fault_count++;
    return true;
}

static void require_mapped(const struct fake_os *fake, const char *call, void *start, size_t size_bytes) {
    uintptr_t first = (uintptr_t)start;
    const struct live_range *mapping = live_set_find(&fake->mappings, first, size_bytes);
    FUZZ_CHECK(mapping && mapping->start <= first && size_bytes <= mapping->end - first, "os-unmapped-range",
               "%s of %zu bytes at %p", call, size_bytes, start);
}

static void require_pages(const struct fake_os *fake, const char *call, void *start, size_t size_bytes) {
    FUZZ_CHECK(size_bytes && ((uintptr_t)start | size_bytes) % fake->os.page_bytes == 0, "os-partial-page",
               "%s of %zu bytes at %p, with pages of %zu", call, size_bytes, start, fake->os.page_bytes);
}

static void require_disposable(const struct fake_os *fake, const char *call, void *start, size_t size_bytes) {
    require_pages(fake, call, start, size_bytes);
    require_mapped(fake, call, start, size_bytes);
    FUZZ_CHECK(!fake->live || !live_set_find(fake->live, (uintptr_t)start, size_bytes),
               "live-bytes-discarded", "%s of %zu bytes at %p", call, size_bytes, start);
}

/* The mapping that is in the way of a range, or of the unmapped page on either side of it. */
static const struct live_range *obstacle(const struct fake_os *fake, uintptr_t start, size_t size_bytes) {
    return live_set_find(&fake->mappings, start - 1, size_bytes + 2);
}

static bool is_reserved(const struct fake_os *fake, uintptr_t start, size_t size_bytes) {
    return size_bytes <= excess(fake->address_space_bytes, start - (uintptr_t)fake->base);
}

static char *find_room(const struct fake_os *fake, uintptr_t hint, size_t size_bytes, size_t alignment) {
    if (hint % alignment == 0 && is_reserved(fake, hint, size_bytes) && !obstacle(fake, hint, size_bytes))
        return (char *)hint;
    uintptr_t start = round_up((uintptr_t)fake->base + fake->search_offset_bytes, alignment);
    while (is_reserved(fake, start, size_bytes)) {
        const struct live_range *mapping = obstacle(fake, start, size_bytes);
        if (!mapping)
            return (char *)start;
        start = round_up(mapping->end + 1, alignment);
    }
    return NULL;
}

static bool may_add(struct fake_os *fake, enum fake_call call, size_t added_bytes) {
    return !next_fails(fake, call) && fake->mappings.count < LIVE_SET_CAPACITY - 1 &&
           added_bytes <= excess(fake->mapped_limit_bytes, fake->mappings.total_bytes);
}

static void *fake_map(struct os *os, void *hint, size_t size_bytes, size_t alignment) {
    struct fake_os *fake = (struct fake_os *)os;
    ENTER(fake);
    require_pages(fake, "map", (void *)alignment, size_bytes);
    char *start =
        may_add(fake, FAKE_MAP, size_bytes) ? find_room(fake, (uintptr_t)hint, size_bytes, alignment) : NULL;
    fake->refusal_count += !start;
    if (start)
        live_set_add(&fake->mappings, (uintptr_t)host_map(start, size_bytes, PROT_READ | PROT_WRITE),
                     size_bytes);
    return start;
}

static void release(struct fake_os *fake, char *start, size_t size_bytes) {
    live_set_subtract(&fake->mappings, (uintptr_t)start, size_bytes);
    live_set_subtract(&fake->huge_page_ranges, (uintptr_t)start, size_bytes);
    host_map(start, size_bytes, PROT_NONE);
}

static void fake_unmap(struct os *os, void *start, size_t size_bytes) {
    struct fake_os *fake = (struct fake_os *)os;
    ENTER(fake);
    require_disposable(fake, "unmap", start, size_bytes);
    release(fake, start, size_bytes);
}

static char *grow(struct fake_os *fake, char *start, size_t old_bytes, size_t new_bytes) {
    if (!fake->remap_always_moves && is_reserved(fake, (uintptr_t)start, new_bytes) &&
        !live_set_find(&fake->mappings, (uintptr_t)start + old_bytes, new_bytes - old_bytes + 1)) {
        require_host(munmap(start + old_bytes, new_bytes - old_bytes) == 0 &&
                     mremap(start, old_bytes, new_bytes, 0) == start);
        live_set_subtract(&fake->mappings, (uintptr_t)start, old_bytes);
        live_set_add(&fake->mappings, (uintptr_t)start, new_bytes);
        return start;
    }
    char *moved = find_room(fake, 0, new_bytes, fake->os.page_bytes);
    if (moved) {
        require_host(mremap(start, old_bytes, new_bytes, MREMAP_MAYMOVE | MREMAP_FIXED, moved) == moved);
        release(fake, start, old_bytes);
        live_set_add(&fake->mappings, (uintptr_t)moved, new_bytes);
    }
    return moved;
}

static void *fake_remap(struct os *os, void *start, size_t old_bytes, size_t new_bytes) {
    struct fake_os *fake = (struct fake_os *)os;
    ENTER(fake);
    require_disposable(fake, "remap", start, old_bytes);
    require_pages(fake, "remap", start, new_bytes);
    char *moved = may_add(fake, FAKE_REMAP, excess(new_bytes, old_bytes)) ? start : NULL;
    if (moved && new_bytes > old_bytes)
        moved = grow(fake, start, old_bytes, new_bytes);
    else if (moved && new_bytes < old_bytes)
        release(fake, moved + new_bytes, old_bytes - new_bytes);
    fake->refusal_count += !moved;
    return moved;
}

static bool fake_purge(struct os *os, void *start, size_t size_bytes) {
    struct fake_os *fake = (struct fake_os *)os;
    ENTER(fake);
    require_disposable(fake, "purge", start, size_bytes);
    FUZZ_CHECK(!live_set_find(&fake->huge_page_ranges, (uintptr_t)start, size_bytes), "purge-in-huge-pages",
               "khugepaged may refill the %zu bytes at %p", size_bytes, start);
    bool fails = next_fails(fake, FAKE_PURGE);
    if (fails)
        size_bytes = fake->fault_count % 2 ? 0 : round_down(size_bytes / 2, os->page_bytes);
    require_host(madvise(start, size_bytes, MADV_DONTNEED) == 0);
    fake->purged_bytes += size_bytes;
    return !fails;
}

/* Only asking for huge pages can fail: a kernel that refuses the opposite has none. */
static bool fake_advise_huge_pages(struct os *os, void *start, size_t size_bytes, bool wanted) {
    struct fake_os *fake = (struct fake_os *)os;
    ENTER(fake);
    require_pages(fake, "advice", start, size_bytes);
    require_mapped(fake, "advice", start, size_bytes);
    if (wanted && next_fails(fake, FAKE_ADVISE))
        return false;
    live_set_subtract(&fake->huge_page_ranges, (uintptr_t)start, size_bytes);
    if (wanted)
        live_set_add(&fake->huge_page_ranges, (uintptr_t)start, size_bytes);
    return true;
}

static size_t fake_resident_bytes(struct os *os, void *start, size_t size_bytes) {
    struct fake_os *fake = (struct fake_os *)os;
    ENTER(fake);
    require_mapped(fake, "resident_bytes", start, size_bytes);
    return fake->memory_looks_dense ? size_bytes : 0;
}

static bool fake_memory_is_scarce(struct os *os) {
    return ((struct fake_os *)os)->memory_is_scarce;
}

static uint64_t fake_now_ns(struct os *os) {
    struct fake_os *fake = (struct fake_os *)os;
    return atomic_fetch_add(&fake->now_ns, fake->clock_step_ns);
}

static uint64_t fake_random(struct os *os) {
    struct fake_os *fake = (struct fake_os *)os;
    ENTER(fake);
    return (fake->call_count + 1) * 0x9e3779b97f4a7c15U;
}

static void fake_wait(struct os *os, atomic_uint *word, unsigned expected, uint64_t timeout_ns) {
    if (*word != expected)
        return;
    FUZZ_CHECK(timeout_ns != OS_FOREVER, "deadlock", "the only thread waits for ever");
    ((struct fake_os *)os)->now_ns += timeout_ns;
}

static void fake_wake_one(struct os *os, atomic_uint *word) {
    (void)os, (void)word;
}

static bool fake_fence_all_threads(struct os *os) {
    return !fake_os_next_fails((struct fake_os *)os, FAKE_FENCE);
}

static uintptr_t fake_spawn(struct os *os, void *(*body)(void *), void *argument) {
    (void)os, (void)body, (void)argument;
    return 0;
}

static void fake_join(struct os *os, uintptr_t handle) {
    (void)os;
    fuzz_fail("os-bad-join", "no thread has the handle %zu", (size_t)handle);
}

static int fake_thread_id(struct os *os) {
    return ((struct fake_os *)os)->thread_id;
}

static bool fake_thread_is_alive(struct os *os, int thread_id) {
    return !(((struct fake_os *)os)->dead_threads & bit_of((size_t)thread_id));
}

static void fake_warn(struct os *os, const char *line) {
    struct fake_os *fake = (struct fake_os *)os;
    ENTER(fake);
    FUZZ_CHECK(*line && strcspn(line, "\n") == strlen(line) - 1, "not-one-line", "%s", line);
    (void)snprintf(fake->last_line, sizeof fake->last_line, "%s", line);
    fake->warning_count++;
}

static void fake_die(struct os *os, const char *line) {
    struct fake_os *fake = (struct fake_os *)os;
    fake_warn(os, line);
    if (fake->on_death)
        longjmp(*fake->on_death, 1);
    (void)fputs(line, stderr);
    abort();
}

void fake_os_init_sized(struct fake_os *fake, size_t page_bytes, size_t address_space_bytes) {
    memset(fake, 0, sizeof *fake);
    fake->os = (struct os){
        .page_bytes = page_bytes,
        .cpu_count = 2,
        .map = fake_map,
        .unmap = fake_unmap,
        .remap = fake_remap,
        .purge = fake_purge,
        .advise_huge_pages = fake_advise_huge_pages,
        .resident_bytes = fake_resident_bytes,
        .memory_is_scarce = fake_memory_is_scarce,
        .now_ns = fake_now_ns,
        .random = fake_random,
        .wait = fake_wait,
        .wake_one = fake_wake_one,
        .fence_all_threads = fake_fence_all_threads,
        .spawn = fake_spawn,
        .join = fake_join,
        .thread_id = fake_thread_id,
        .thread_is_alive = fake_thread_is_alive,
        .warn = fake_warn,
        .die = fake_die,
    };
    fake->now_ns = 1000 * MILLISECOND_NS;
    fake->mapped_limit_bytes = SIZE_MAX;
    fake->thread_id = 1;
    pthread_mutex_init(&fake->mutex, NULL);
    fake->address_space_bytes = address_space_bytes;
    fake->reservation = host_map(NULL, address_space_bytes + BASE_ALIGNMENT, PROT_NONE);
    fake->base = (char *)round_up((uintptr_t)fake->reservation, BASE_ALIGNMENT);
}

void fake_os_init(struct fake_os *fake, size_t page_bytes) {
    fake_os_init_sized(fake, page_bytes, 4 * GIB);
}

void fake_os_destroy(struct fake_os *fake) {
    require_host(munmap(fake->reservation, fake->address_space_bytes + BASE_ALIGNMENT) == 0);
    pthread_mutex_destroy(&fake->mutex);
}

void fake_os_fail(struct fake_os *fake, unsigned calls, size_t pass_count, size_t fault_count) {
    ENTER(fake);
    fake->failing_calls = calls;
    fake->passes_left = pass_count;
    fake->faults_left = fault_count;
}

bool fake_os_next_fails(struct fake_os *fake, enum fake_call call) {
    ENTER(fake);
    return next_fails(fake, call);
}

/* A page that was only read is the kernel's shared page of zeros, which mincore counts all the same. */
static size_t resident_bytes_in(char *start, size_t size_bytes) {
    static const char zeros[HOST_PAGE_BYTES];
    unsigned char states[1024];
    size_t resident_bytes = 0;
    for (size_t page = 0; page * HOST_PAGE_BYTES < size_bytes; page++, start += HOST_PAGE_BYTES) {
        size_t left_bytes = size_bytes - page * HOST_PAGE_BYTES;
        if (page % sizeof states == 0)
            require_host(mincore(start, min_size(left_bytes, sizeof states * HOST_PAGE_BYTES), states) == 0);
        if (states[page % sizeof states] & 1 && memcmp(start, zeros, sizeof zeros) != 0)
            resident_bytes += HOST_PAGE_BYTES;
    }
    return resident_bytes;
}

size_t fake_os_resident_bytes(struct fake_os *fake) {
    ENTER(fake);
    size_t resident_bytes = 0;
    for (size_t i = 0; i < fake->mappings.count; i++) {
        struct live_range mapping = fake->mappings.ranges[i];
        resident_bytes += resident_bytes_in((char *)mapping.start, mapping.end - mapping.start);
    }
    return resident_bytes;
}

const char *fake_os_catch(struct fake_os *fake, void (*body)(void *), void *argument) {
    jmp_buf on_death;
    fake->on_death = &on_death;
    if (setjmp(on_death)) {
        fake->on_death = NULL;
        return fake->last_line;
    }
    body(argument);
    fake->on_death = NULL;
    return NULL;
}
