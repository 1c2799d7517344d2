/* The reader of control-group files, on files that the input holds.
 *
 * Form feeds divide the input into the process's membership, the limit, the high mark, the usage and the
 * statistics. The last four are the root group's, in both versions; no other group has files. The reader's
 * system calls come here, so no real file is opened.
 */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#include "allocator/base.h"
#include "allocator/cgroup.h"
#include "fuzz/harness/report.h"
#include "fuzz/harness/target.h"

enum file { MEMBERSHIP, LIMIT, HIGH, USAGE, STATISTICS, FILE_COUNT };

/* What the reader need not cope with, since the kernel's files say what matters sooner. */
enum { SHORT_TEXT_BYTES = 400 };

static const struct {
    const char *path;
    enum file file;
} paths[] = {
    {"membership", MEMBERSHIP},
    {"/mount/memory.max", LIMIT},
    {"/mount/memory.high", HIGH},
    {"/mount/memory.current", USAGE},
    {"/mount/memory.stat", STATISTICS},
    {"/mount/memory/memory.limit_in_bytes", LIMIT},
    {"/mount/memory/memory.usage_in_bytes", USAGE},
    {"/mount/memory/memory.stat", STATISTICS},
};

static const char *texts[FILE_COUNT]; /* NULL for a file that is missing. */
static long open_count;

static long open_file(const char *path) {
    FUZZ_TRACE("open %s", path);
    FUZZ_CHECK(strncmp(path, "/mount", 6) == 0 || strcmp(path, "membership") == 0, "outside-mount", "%s",
               path);
    for (size_t i = 0; i < ARRAY_COUNT(paths); i++)
        if (strcmp(path, paths[i].path) == 0 && texts[paths[i].file]) {
            open_count++;
            return paths[i].file;
        }
    return -1;
}

static long read_file(long file, char *buffer, size_t size_bytes) {
    size_bytes = min_size(size_bytes, strlen(texts[file]));
    memcpy(buffer, texts[file], size_bytes);
    return (long)size_bytes;
}

long fake_syscall(long number, ...) {
    va_list arguments;
    va_start(arguments, number);
    int file = va_arg(arguments, int);
    long result = 0;
    if (number == SYS_openat) {
        result = open_file(va_arg(arguments, const char *));
    } else if (number == SYS_read) {
        char *buffer = va_arg(arguments, char *);
        result = read_file(file, buffer, (size_t)va_arg(arguments, int));
    } else {
        FUZZ_CHECK(number == SYS_close && open_count-- > 0, "unexpected-call", "number %ld", number);
    }
    va_end(arguments);
    return result;
}

static unsigned __int128 number_in(enum file file, const char *key) {
    const char *found = texts[file] ? strstr(texts[file], key) : NULL;
    return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

static bool is_near(enum file limit, const char *cache_key) {
    unsigned __int128 mark = number_in(limit, "") / 8 * 7;
    return mark && number_in(USAGE, "") >= mark + number_in(STATISTICS, cache_key);
}

/* Every group lies under the root, so the root's files decide. */
static void check_verdict(bool verdict) {
    const char *membership = texts[MEMBERSHIP];
    const char *version_1 = strstr(membership, ":memory:"), *version_2 = strstr(membership, "0::");
    bool expected = version_1
                        ? is_near(LIMIT, "total_inactive_file ")
                        : version_2 && (is_near(LIMIT, "inactive_file ") || is_near(HIGH, "inactive_file "));
    bool is_well_formed = version_1 ? version_1[8] == '/' : !version_2 || version_2[3] == '/';
    FUZZ_CHECK(verdict == expected || !is_well_formed, "wrong-verdict", "it gave %d", verdict);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    char *copy = calloc(size_bytes + 1, 1), *rest = copy;
    memcpy(copy, data, size_bytes);
    for (size_t file = 0; file < FILE_COUNT; file++)
        texts[file] = strsep(&rest, "\f");
    fuzz_call_count++;
    bool verdict = cgroup_is_near_limit("membership", "/mount");
    FUZZ_CHECK(open_count == 0, "leak", "%ld files are left open", open_count);
    if (size_bytes <= SHORT_TEXT_BYTES)
        check_verdict(verdict);
    free(copy);
    return 0;
}
