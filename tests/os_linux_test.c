#include "allocator/os_linux.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "tests/layer_test.h"

static struct os real_os(void) {
    struct os os;
    os_linux_init(&os);
    return os;
}

TEST(mappings_are_aligned_and_zero) {
    struct os os = real_os();
    CU_ASSERT(os.page_bytes == (size_t)sysconf(_SC_PAGESIZE) && os.cpu_count > 0);
    for (size_t alignment = os.page_bytes; alignment <= 256 * MIB; alignment *= 2) {
        /* All at once, so that the first addresses tried are taken. */
        char *starts[6];
        for (size_t i = 0; i < ARRAY_COUNT(starts); i++) {
            starts[i] = os.map(&os, NULL, 3 * os.page_bytes, alignment);
            ASSERT(starts[i] && (uintptr_t)starts[i] % alignment == 0);
            CU_ASSERT(starts[i][0]++ == 0 && starts[i][3 * os.page_bytes - 1]++ == 0);
        }
        for (size_t i = 0; i < ARRAY_COUNT(starts); i++)
            os.unmap(&os, starts[i], 3 * os.page_bytes);
    }
}

TEST(a_hint_never_replaces_a_mapping) {
    struct os os = real_os();
    char *first = os.map(&os, NULL, MIB, MIB);
    *first = 1;
    char *second = os.map(&os, first, MIB, MIB);
    CU_ASSERT(second && second != first && *first == 1);
    os.unmap(&os, first, MIB);
    os.unmap(&os, second, MIB);
}

TEST(a_purge_zeroes_and_evicts_just_its_range) {
    struct os os = real_os();
    char *start = memset(os.map(&os, NULL, MIB, os.page_bytes), 1, MIB);
    CU_ASSERT(os.resident_bytes(&os, start, MIB) == MIB);
    CU_ASSERT(os.purge(&os, start + MIB / 4, MIB / 2));
    CU_ASSERT(os.resident_bytes(&os, start, MIB) == MIB / 2);
    CU_ASSERT(start[MIB / 4 - 1] == 1 && start[MIB / 4] == 0 && start[MIB / 4 * 3] == 1);
    os.unmap(&os, start, MIB);
}

TEST(failures_keep_errno_and_the_mapping) {
    struct os os = real_os();
    char *start = os.map(&os, NULL, MIB, os.page_bytes);
    *start = 1;
    errno = EDOM;
    CU_ASSERT(!os.map(&os, NULL, (size_t)1 << 60, os.page_bytes));
    CU_ASSERT(!os.map(&os, NULL, MIB, (size_t)1 << 63));
    CU_ASSERT(!os.remap(&os, start, MIB, (size_t)1 << 60));
    CU_ASSERT(errno == EDOM && *start == 1);
    os.unmap(&os, start, MIB);
}

TEST(a_wait_ends_at_its_timeout_or_at_once_if_the_word_differs) {
    struct os os = real_os();
    atomic_uint word = 1;
    errno = EDOM;
    os.wait(&os, &word, 0, OS_FOREVER);
    uint64_t before_ns = os.now_ns(&os);
    os.wait(&os, &word, 1, 2 * MILLISECOND_NS);
    CU_ASSERT(os.now_ns(&os) - before_ns >= 2 * MILLISECOND_NS);
    CU_ASSERT(errno == EDOM);
}

TEST(secrets_differ) {
    struct os os = real_os();
    uint64_t first = os.random(&os);
    CU_ASSERT(os.random(&os) != first);
}

TEST(asking_for_huge_pages_faults_in_only_the_last_one) {
    struct os os = real_os();
    char *start = os.map(&os, NULL, 2 * HUGE_PAGE_BYTES, HUGE_PAGE_BYTES);
    ASSERT(start);
    /* A kernel may have no huge pages, and an emulator ignores the advice. */
    if (os.advise_huge_pages(&os, start, 2 * HUGE_PAGE_BYTES, true))
        CU_ASSERT(os.resident_bytes(&os, start + HUGE_PAGE_BYTES, HUGE_PAGE_BYTES) % HUGE_PAGE_BYTES == 0);
    CU_ASSERT(os.resident_bytes(&os, start, HUGE_PAGE_BYTES) == 0);
    CU_ASSERT(start[2 * HUGE_PAGE_BYTES - 1] == 0);
    os.unmap(&os, start, 2 * HUGE_PAGE_BYTES);
}

static bool is_blocked(int signal_number) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, signal_number);
}

struct sighting {
    struct os os;
    int thread_id;
    bool blocks_signals;
};

static void *look_around(void *argument) {
    struct sighting *sighting = argument;
    sighting->thread_id = sighting->os.thread_id(&sighting->os);
    sighting->blocks_signals = is_blocked(SIGTERM);
    return NULL;
}

TEST(a_spawned_thread_takes_no_signals_and_is_seen_to_end) {
    struct sighting sighting = {.os = real_os()};
    struct os *os = &sighting.os;
    uintptr_t handle = os->spawn(os, look_around, &sighting);
    ASSERT(handle);
    os->join(os, handle);
    CU_ASSERT(sighting.blocks_signals && !is_blocked(SIGTERM));
    CU_ASSERT(os->thread_is_alive(os, os->thread_id(os)));
    /* The kernel lets a join return slightly before the thread has gone. */
    for (int tried = 0; tried < 10000 && os->thread_is_alive(os, sighting.thread_id); tried++)
        usleep(1000);
    CU_ASSERT(!os->thread_is_alive(os, sighting.thread_id));
}
