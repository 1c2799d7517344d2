#include "fuzz/api/library/library.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HEAP_MAX_COUNT = 3, NO_FD = -1 };

static void run_configure(void *unused, const struct fuzz_op *op) {
    (void)unused;
    /* No profile may be left behind, so the only folders are ones that cannot be written. */
    static const char *const prefixes[4] = {"none", "none", "/dev/null/p", "no-such-folder/p"};
    char text[200];
    (void)snprintf(text, sizeof text,
                   "profile=%s profile_interval=%zuK profile_prefix=%s background=%s huge_pages=%s",
                   op->variant % 4 ? "on" : "off", bit_of(op->scale % 10), prefixes[op->slot % 4],
                   op->count & 1 ? "off" : "on", op->count & 2 ? "off" : "on");
    FUZZ_TRACE("bh_configure(\"%s\")", text);
    FUZZ_CHECK(bh_configure(text) == 0, "option-refused", "%s", text);
}

static void check_stats(const struct bh_stats *stats) {
    FUZZ_CHECK(stats->footprint_bytes == stats->live_bytes + stats->cached_bytes + stats->hole_bytes +
                                             stats->dirty_bytes + stats->metadata_bytes &&
                   stats->footprint_bytes <= stats->limit_bytes,
               "statistics-sum", "the footprint is %zu", stats->footprint_bytes);
}

static void run_stats(void *unused, const struct fuzz_op *op) {
    (void)unused;
    static struct bh_stats all[HEAP_MAX_COUNT];
    static char text[64 * KIB], written[sizeof text];
    FUZZ_TRACE("read and format the statistics");
    bh_stats_read(model_heap, all);
    check_stats(all);
    FUZZ_CHECK(strcmp(all->name, bh_heap_name(model_heap)) == 0, "statistics-name", "%s", all->name);
    size_t capacity = op->count % (HEAP_MAX_COUNT + 1), count = bh_stats_read_all(all, capacity);
    FUZZ_CHECK(count == 1U + !!model_heap + !!shadow.heap, "statistics-heaps", "there are %zu", count);
    count = min_size(count, capacity);
    for (size_t i = 0; i < count; i++)
        check_stats(&all[i]);

    enum bh_stats_format format = op->variant % 3;
    size_t room_bytes = fuzz_size(op, sizeof text),
           length = bh_stats_format(text, room_bytes, all, count, format);
    size_t kept_bytes = min_size(length, excess(room_bytes, 1));
    int fd = memfd_create("statistics", 0);
    FUZZ_CHECK(bh_stats_write(fd, all, count, format) == 0 && lseek(fd, 0, SEEK_CUR) == (off_t)length &&
                   pread(fd, written, kept_bytes, 0) == (ssize_t)kept_bytes &&
                   memcmp(text, written, kept_bytes) == 0 && (!room_bytes || !text[kept_bytes]),
               "statistics-text", "a file and a buffer of %zu bytes differ", room_bytes);
    close(fd);
    FUZZ_CHECK(!length || (bh_stats_write(NO_FD, all, count, format) == -1 && errno == EBADF), "write-error",
               "errno is %d", errno);
}

static void run_profile(void *unused, const struct fuzz_op *op) {
    (void)unused;
    static const char heading[] = "heap profile:";
    char start[sizeof heading] = {0};
    FUZZ_TRACE("write a profile");
    int fd = memfd_create("profile", 0);
    bool is_written = bh_profile_write(fd, op->variant % 2 ? BH_PROFILE_PEAK : BH_PROFILE_NOW) == 0;
    FUZZ_CHECK(is_written ? pread(fd, start, sizeof start - 1, 0) > 0 && strcmp(start, heading) == 0
                          : errno == ENODATA,
               "profile", "it starts with \"%s\", and errno is %d", start, errno);
    close(fd);
}

/* The child has every heap and pool to itself, and must find them sound. */
static void run_fork(void *unused, const struct fuzz_op *op) {
    (void)unused, (void)op;
    FUZZ_TRACE("fork");
    pid_t child = fork();
    if (child == 0) {
        model_check_all(&heap_model);
        heap_ops_check();
        model_free_all(&heap_model);
        destroy_pools();
        destroy_regions();
        fuzz_require_sound(bh_heap_check(shadow.heap));
        _exit(0);
    }
    int status = -1;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    FUZZ_CHECK(status == 0, "child-failed", "its status is %#x", status);
}

/* Heaps that come and go are kept as spares, and must come back empty. */
static void run_brief_heaps(void *unused, const struct fuzz_op *op) {
    (void)unused;
    bh_heap *heaps[HEAP_MAX_COUNT];
    size_t count = 1 + op->count % HEAP_MAX_COUNT, size_bytes = fuzz_size(op, 32 * MIB);
    FUZZ_TRACE("%zu brief heaps, with %zu bytes each", count, size_bytes);
    for (size_t i = 0; i < count; i++) {
        static struct bh_stats stats;
        heaps[i] = bh_heap_create(op->variant & 1 ? &(struct bh_heap_options){.name = "brief"} : NULL);
        FUZZ_CHECK(heaps[i], "create-fails", "errno is %d", errno);
        bh_stats_read(heaps[i], &stats);
        FUZZ_CHECK(!stats.live_bytes && stats.limit_bytes == SIZE_MAX, "spare-not-empty",
                   "%zu bytes are live", stats.live_bytes);
        bh_heap_set_limit(heaps[i], op->variant & 2 ? BH_HEAP_MIN_BYTES : 0);
        bool is_given = bh_heap_malloc(heaps[i], size_bytes);
        FUZZ_CHECK(op->variant & 2 ? !is_given || size_bytes <= BH_HEAP_MIN_BYTES : is_given, "limit",
                   "a request for %zu bytes gave %d", size_bytes, is_given);
    }
    while (count--)
        bh_heap_destroy(heaps[count]);
    if (op->variant & 4)
        bh_heap_trim(NULL);
}

/* Code 255 is spare. */
const struct fuzz_operation process_operations[] = {
    {"configure", 5, run_configure},
    {"statistics", 2, run_stats},
    {"profile", 1, run_profile},
    {"fork", 1, run_fork},
    {"brief-heaps", 2, run_brief_heaps},
    {"wrong-call", 4, run_wrong_call},
    {0},
};
