#include "allocator/os_linux.h"

#include "allocator/cgroup.h"
#include "allocator/probe.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Kernel ABI values, spelt out because musl ships no linux/ headers. */
enum {
    FUTEX_WAIT_PRIVATE = 128,
    FUTEX_WAKE_PRIVATE = 129,
    MEMBARRIER_PRIVATE_EXPEDITED = 8,
    MEMBARRIER_REGISTER_PRIVATE_EXPEDITED = 16,
    POPULATE_WRITE = 23,
    RANDOM_NONBLOCK = 1,
};

#define SECOND_NS (1000 * MILLISECOND_NS)

/* A huge page takes some 60 microseconds to fault in, and its 512 small ones take 300 to 700. */
#define SLOW_HUGE_FAULT_NS MILLISECOND_NS
#define PAUSE_MIN_BYTES (16 * MIB)
#define PAUSE_MAX_BYTES (128 * MIB)

static void restore_errno(const int *saved) {
    errno = *saved;
}

#define KEEP_ERRNO __attribute__((cleanup(restore_errno), unused)) const int saved_errno = errno

static uint64_t linux_now_ns(struct os *os) {
    (void)os;
    KEEP_ERRNO;
    struct timespec now = {0};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

/* Faults in the last huge page's worth of a range, and gives how long that took. Where it comes as small
 * pages, one call still costs little more than half of a fault for each. */
static uint64_t populate_end(struct os *os, char *start, size_t size_bytes) {
    uintptr_t end = round_down((uintptr_t)start + size_bytes, HUGE_PAGE_BYTES);
    if (end < (uintptr_t)start + HUGE_PAGE_BYTES)
        return 0;
    uint64_t before_ns = linux_now_ns(os);
    madvise((char *)end - HUGE_PAGE_BYTES, HUGE_PAGE_BYTES, POPULATE_WRITE);
    return linux_now_ns(os) - before_ns;
}

static bool linux_advise_huge_pages(struct os *os, void *start, size_t size_bytes, bool wanted) {
    /* A huge page loses to small ones when the kernel has to compact memory first, or a hypervisor has to
     * find some. After one that was slow, this much goes without. The pause grows while they stay slow. */
    static atomic_size_t pause_bytes, pause_left_bytes;
    KEEP_ERRNO;
    if (!wanted)
        return madvise(start, size_bytes, MADV_NOHUGEPAGE) == 0;
    size_t left_bytes = PEEK(pause_left_bytes);
    if (left_bytes) {
        POKE(pause_left_bytes, excess(left_bytes, size_bytes));
        populate_end(os, start, size_bytes);
        return true;
    }
    if (madvise(start, size_bytes, MADV_HUGEPAGE) != 0)
        return false;
    if (populate_end(os, start, size_bytes) < SLOW_HUGE_FAULT_NS) {
        POKE(pause_bytes, 0);
        return true;
    }
    madvise(start, size_bytes, MADV_NOHUGEPAGE);
    POKE(pause_left_bytes, PEEK(pause_bytes));
    POKE(pause_bytes, min_size(max_size(4 * PEEK(pause_bytes), PAUSE_MIN_BYTES), PAUSE_MAX_BYTES));
    return true;
}

static bool linux_purge(struct os *os, void *start, size_t size_bytes) {
    (void)os;
    KEEP_ERRNO;
    PROBE(purge, start, size_bytes);
    return madvise(start, size_bytes, MADV_DONTNEED) == 0;
}

static void linux_unmap(struct os *os, void *start, size_t size_bytes) {
    KEEP_ERRNO;
    /* munmap fails when it would split a mapping past vm.max_map_count. The pages can still go. */
    if (size_bytes && munmap(start, size_bytes) != 0)
        linux_purge(os, start, size_bytes);
}

static char *map_near(void *hint, size_t size_bytes) {
    void *start = mmap(hint, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static char *map_and_trim(struct os *os, size_t size_bytes, size_t alignment) {
    size_t padded_bytes;
    if (__builtin_add_overflow(size_bytes, alignment - os->page_bytes, &padded_bytes))
        return NULL;
    char *padded = map_near(NULL, padded_bytes);
    if (!padded)
        return NULL;
    char *start = (char *)round_up((uintptr_t)padded, alignment);
    linux_unmap(os, padded, (size_t)(start - padded));
    linux_unmap(os, start + size_bytes, (size_t)(padded + padded_bytes - start) - size_bytes);
    return start;
}

/* Tries the aligned addresses around the kernel's own choice before padding, which RLIMIT_AS may forbid. */
static char *map_aligned(struct os *os, void *hint, size_t size_bytes, size_t alignment) {
    char *start = map_near(hint, size_bytes);
    uintptr_t below = round_down((uintptr_t)start, alignment);
    const uintptr_t guesses[] = {below, below - alignment, below + alignment};
    for (size_t tried = 0; start && (uintptr_t)start % alignment; tried++) {
        linux_unmap(os, start, size_bytes);
        if (tried == ARRAY_COUNT(guesses))
            return map_and_trim(os, size_bytes, alignment);
        start = map_near((void *)guesses[tried], size_bytes);
    }
    return start;
}

static void *linux_map(struct os *os, void *hint, size_t size_bytes, size_t alignment) {
    KEEP_ERRNO;
    char *start = map_aligned(os, hint, size_bytes, alignment);
    /* Where huge pages are always on, one touch would otherwise make 2 MiB resident. */
    if (start)
        linux_advise_huge_pages(os, start, size_bytes, false);
    return start;
}

static void *linux_remap(struct os *os, void *start, size_t old_bytes, size_t new_bytes) {
    (void)os;
    KEEP_ERRNO;
    void *moved = mremap(start, old_bytes, new_bytes, MREMAP_MAYMOVE);
    return moved == MAP_FAILED ? NULL : moved;
}

static size_t linux_resident_bytes(struct os *os, void *start, size_t size_bytes) {
    KEEP_ERRNO;
    unsigned char states[2 * MIB / (4 * KIB)];
    size_t page_count = min_size(size_bytes / os->page_bytes, sizeof states), resident_count = 0;
    if (mincore(start, page_count * os->page_bytes, states) != 0)
        return 0;
    for (size_t page = 0; page < page_count; page++)
        resident_count += states[page] & 1;
    return resident_count * os->page_bytes;
}

static bool linux_memory_is_scarce(struct os *os) {
    (void)os;
    KEEP_ERRNO;
    return cgroup_is_near_limit("/proc/self/cgroup", "/sys/fs/cgroup");
}

static uint64_t linux_random(struct os *os) {
    KEEP_ERRNO;
    /* What stands if the call is refused. AT_RANDOM would be better, but it is the stack canary's secret. */
    uint64_t value = (linux_now_ns(os) ^ (uintptr_t)&value << 16 ^ (uintptr_t)os) * 0x9e3779b97f4a7c15U;
    syscall(SYS_getrandom, &value, sizeof value, RANDOM_NONBLOCK);
    return value;
}

static void linux_wait(struct os *os, atomic_uint *word, unsigned expected, uint64_t timeout_ns) {
    (void)os;
    KEEP_ERRNO;
    struct timespec timeout = {(time_t)(timeout_ns / SECOND_NS), (long)(timeout_ns % SECOND_NS)};
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, timeout_ns == OS_FOREVER ? NULL : &timeout);
}

static void linux_wake_one(struct os *os, atomic_uint *word) {
    (void)os;
    KEEP_ERRNO;
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

static bool linux_fence_all_threads(struct os *os) {
    (void)os;
    KEEP_ERRNO;
    return syscall(SYS_membarrier, MEMBARRIER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

static uintptr_t linux_spawn(struct os *os, void *(*body)(void *), void *argument) {
    (void)os;
    KEEP_ERRNO;
    /* Explicit attributes keep pthread_create off the lock of the default ones, which our caller may hold.
     * The stack also holds the program's static TLS, and runs its exit handlers if this thread is last. */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, MIB);
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t thread;
    int error = pthread_create(&thread, &attributes, body, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return error ? 0 : (uintptr_t)thread;
}

static void linux_join(struct os *os, uintptr_t handle) {
    (void)os;
    KEEP_ERRNO;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_join((pthread_t)handle, NULL);
    pthread_setcancelstate(cancel_state, NULL);
}

static int linux_thread_id(struct os *os) {
    (void)os;
    KEEP_ERRNO;
    return (int)syscall(SYS_gettid);
}

static bool linux_thread_is_alive(struct os *os, int thread_id) {
    (void)os;
    KEEP_ERRNO;
    return syscall(SYS_tgkill, getpid(), thread_id, 0) == 0 || errno != ESRCH;
}

static void linux_warn(struct os *os, const char *line) {
    (void)os;
    KEEP_ERRNO;
    syscall(SYS_write, STDERR_FILENO, line, strlen(line));
}

static void linux_die(struct os *os, const char *line) {
    linux_warn(os, line);
    abort();
}

void os_linux_init(struct os *os) {
    KEEP_ERRNO;
    cpu_set_t cpus;
    *os = (struct os){
        .page_bytes = getauxval(AT_PAGESZ),
        .cpu_count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (unsigned)CPU_COUNT(&cpus) : CPU_SETSIZE,
        .map = linux_map,
        .unmap = linux_unmap,
        .remap = linux_remap,
        .purge = linux_purge,
        .advise_huge_pages = linux_advise_huge_pages,
        .resident_bytes = linux_resident_bytes,
        .memory_is_scarce = linux_memory_is_scarce,
        .now_ns = linux_now_ns,
        .random = linux_random,
        .wait = linux_wait,
        .wake_one = linux_wake_one,
        .fence_all_threads = linux_fence_all_threads,
        .spawn = linux_spawn,
        .join = linux_join,
        .thread_id = linux_thread_id,
        .thread_is_alive = linux_thread_is_alive,
        .warn = linux_warn,
        .die = linux_die,
    };
    syscall(SYS_membarrier, MEMBARRIER_REGISTER_PRIVATE_EXPEDITED, 0, 0);
}
