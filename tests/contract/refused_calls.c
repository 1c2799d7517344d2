/* A system call that fails costs only the feature that needs it. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/contract/harness/blocks.h"
#include "tests/contract/harness/process.h"

#define BURST_BYTES (64 * MIB)

/* From now on, in every thread. */
static void refuse(unsigned call, unsigned error) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {COUNT_OF(filter), filter};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0);
}

static void *work(void *unused) {
    exercise_heap();
    for (int i = 0; i < 2; i++)
        free_chain(allocate_chain(3000, BURST_BYTES));
    return unused;
}

static void require_heap_works(void) {
    run_in_thread_that_stays(work, NULL);
    work(NULL);
    malloc_trim(0);
    exercise_heap();
    run_in_fork(exercise_heap);
}

static void require_heap_works_and_shrinks(void) {
    size_t baseline_bytes = resident_bytes();
    require_heap_works();
    require_burst_returned(baseline_bytes, BURST_BYTES);
}

/* A sandbox may be in place from the start, or be entered once the program has set itself up. */
#define WITHOUT(call, check)                                                                                 \
    static void refuse_##call(void) {                                                                        \
        refuse(SYS_##call, EPERM);                                                                           \
    }                                                                                                        \
    SCENARIO(call##_refused_from_the_start, .before_constructors = refuse_##call) {                          \
        check();                                                                                             \
    }                                                                                                        \
    SCENARIO(call##_refused_later) {                                                                         \
        exercise_heap();                                                                                     \
        refuse_##call();                                                                                     \
        check();                                                                                             \
    }

WITHOUT(membarrier, require_heap_works_and_shrinks)
WITHOUT(mremap, require_heap_works_and_shrinks)
WITHOUT(getrandom, require_heap_works_and_shrinks)
WITHOUT(mincore, require_heap_works_and_shrinks)
WITHOUT(madvise, require_heap_works)

SCENARIO(mistakes_are_caught_without_getrandom, .before_constructors = refuse_getrandom) {
    void *block = allocate_bytes(48);
    free(opaque(block));
    expect_abort();
    expect_message("double free");
    free(block);
}

static void hide_all_files(void) {
    refuse(SYS_openat, ENOENT);
#ifdef SYS_open
    refuse(SYS_open, ENOENT);
#endif
}

SCENARIO(proc_and_sys_are_missing, .before_constructors = hide_all_files) {
    REQUIRE(open("/proc/self/status", O_RDONLY) < 0);
    require_heap_works();
}

static void *allocate_once(void *unused) {
    free(allocate_bytes(1));
    return unused;
}

SCENARIO(clone_is_refused_once_the_program_has_its_threads) {
    size_t baseline_bytes = resident_bytes();
    run_in_thread_that_stays(allocate_once, NULL);
    refuse(SYS_clone, EPERM);
    refuse(SYS_clone3, EPERM);
    work(NULL);
    work(NULL);
    require_burst_returned(baseline_bytes, BURST_BYTES);
}

SCENARIO(frees_keep_errno_when_system_calls_fail, .shapes = TIER_SHAPES) {
    struct chain *chain = allocate_chain(shape.size_bytes, BURST_BYTES);
    void *sized = allocate(shape);
    void *aligned = allocate((struct shape){shape.size_bytes, 4 * KIB});
    void *reallocated = allocate(shape);
    refuse(SYS_madvise, EPERM);
    refuse(SYS_munmap, ENOMEM);
    errno = UNTOUCHED_ERRNO;
    free_chain(chain);
    free_sized(sized, shape.size_bytes);
    free_aligned_sized(aligned, 4 * KIB, shape.size_bytes);
    REQUIRE(realloc(reallocated, opaque_size(0)) == NULL);
    REQUIRE(errno == UNTOUCHED_ERRNO);
    exercise_heap();
}

SCENARIO(posix_memalign_keeps_errno_when_mmap_fails) {
    refuse(SYS_mmap, ENOMEM);
    void *block = &block;
    errno = UNTOUCHED_ERRNO;
    REQUIRE(posix_memalign(&block, 64, 100 * MIB) == ENOMEM);
    REQUIRE(errno == UNTOUCHED_ERRNO && block == &block);
}

SCENARIO(calloc_is_zero_after_a_purge_failed_on_locked_pages, .shapes = TIER_SHAPES) {
    void *keeps_arena = allocate_bytes(100 * KIB);
    struct chain *chain = allocate_chain(shape.size_bytes, 2 * MIB);
    size_t count = 0;
    /* A page here and there, within the smallest default RLIMIT_MEMLOCK, so that purges fail part way. */
    size_t stride = 1 + 300 * KIB / shape.size_bytes;
    for (struct chain *block = chain; block; block = block->next) {
        memset(block + 1, 0xff, shape.size_bytes - sizeof *block);
        if (count++ % stride == 0)
            REQUIRE(mlock((char *)block + shape.size_bytes / 2, 1) == 0);
    }
    free_chain(chain);
    malloc_trim(0);
    for (size_t i = 0; i < 2 * count; i++) {
        void *block = calloc(1, shape.size_bytes);
        REQUIRE(block && is_zero(block, shape.size_bytes));
    }
    free(keeps_arena);
}
