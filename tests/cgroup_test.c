#include "allocator/cgroup.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/layer_test.h"

static void write_file(const char *path, const char *text) {
    char folder[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0700);
    }
    FILE *file = fopen(path, "w");
    ASSERT(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* Moves to an empty folder, in which "fs" stands for /sys/fs/cgroup. */
static void belong_to(const char *membership) {
    char folder[PATH_MAX];
    const char *parent = getenv("TEST_TMPDIR");
    snprintf(folder, sizeof folder, "%s/cgroup-XXXXXX", parent ? parent : P_tmpdir);
    ASSERT(mkdtemp(folder) && chdir(folder) == 0);
    write_file("membership", membership);
}

static bool is_near_limit(void) {
    return cgroup_is_near_limit("membership", "fs");
}

TEST(version_2_is_near_from_seven_eighths) {
    belong_to("0::/system.slice/app.service\n");
    write_file("fs/system.slice/app.service/memory.max", "8000\n");
    write_file("fs/system.slice/app.service/memory.current", "6999\n");
    CU_ASSERT(!is_near_limit());
    write_file("fs/system.slice/app.service/memory.current", "7000\n");
    CU_ASSERT(is_near_limit());
    write_file("fs/system.slice/app.service/memory.max", "max\n");
    CU_ASSERT(!is_near_limit());
    write_file("fs/system.slice/app.service/memory.high", "6000\n");
    CU_ASSERT(is_near_limit());
}

TEST(version_1_is_near_from_seven_eighths) {
    belong_to("5:cpu,cpuacct:/other\n4:memory:/app\n0::/other\n");
    write_file("fs/memory/app/memory.limit_in_bytes", "8589934592\n");
    write_file("fs/memory/app/memory.usage_in_bytes", "7516192767\n");
    CU_ASSERT(!is_near_limit());
    write_file("fs/memory/app/memory.usage_in_bytes", "7516192768\n");
    CU_ASSERT(is_near_limit());
    write_file("fs/memory/app/memory.limit_in_bytes", "9223372036854771712\n");
    CU_ASSERT(!is_near_limit());
}

TEST(file_cache_that_can_be_dropped_does_not_count) {
    belong_to("0::/\n");
    write_file("fs/memory.max", "8000\n");
    write_file("fs/memory.current", "8000\n");
    write_file("fs/memory.stat", "anon 1\nactive_file 5000\ninactive_file 1000\n");
    CU_ASSERT(is_near_limit());
    write_file("fs/memory.stat", "anon 1\nactive_file 0\ninactive_file 1001\n");
    CU_ASSERT(!is_near_limit());

    belong_to("4:memory:/\n");
    write_file("fs/memory/memory.limit_in_bytes", "8000\n");
    write_file("fs/memory/memory.usage_in_bytes", "8000\n");
    write_file("fs/memory/memory.stat", "inactive_file 5000\ntotal_inactive_file 1000\n");
    CU_ASSERT(is_near_limit());
    write_file("fs/memory/memory.stat", "inactive_file 0\ntotal_inactive_file 9000\n");
    CU_ASSERT(!is_near_limit());
}

TEST(the_limit_of_a_group_above_counts) {
    belong_to("0::/pod/container");
    write_file("fs/pod/container/memory.max", "max\n");
    write_file("fs/pod/memory.max", "8000\n");
    write_file("fs/pod/memory.current", "7500\n");
    CU_ASSERT(is_near_limit());
}

TEST(a_containers_group_is_found_at_the_root) {
    belong_to("4:memory:/docker/0123abcd\n");
    write_file("fs/memory/memory.limit_in_bytes", "8000\n");
    write_file("fs/memory/memory.usage_in_bytes", "7500\n");
    CU_ASSERT(is_near_limit());
}

TEST(the_memory_line_is_found_after_a_pods_other_long_ones) {
    char membership[4096];
    int length = 0;
    for (int number = 14; number > 1; number--)
        length += sprintf(membership + length, "%d:other:/kubepods.slice/%0200d.scope\n", number, 0);
    sprintf(membership + length, "1:memory:/kubepods.slice/%0200d.scope\n", 0);
    belong_to(membership);
    write_file("fs/memory/memory.limit_in_bytes", "8000\n");
    write_file("fs/memory/memory.usage_in_bytes", "7500\n");
    CU_ASSERT(is_near_limit());
}

TEST(nothing_above_the_mount_is_read) {
    belong_to("4:memory:/app\n");
    write_file("fs/memory.limit_in_bytes", "8000\n");
    write_file("fs/memory.usage_in_bytes", "7500\n");
    CU_ASSERT(!is_near_limit());
}

TEST(missing_or_odd_files_mean_no_limit) {
    CU_ASSERT(!cgroup_is_near_limit("absent", "absent"));
    belong_to("");
    CU_ASSERT(!is_near_limit());
    belong_to("0::/\n");
    write_file("fs/memory.max", "8000\n");
    CU_ASSERT(!is_near_limit());
    write_file("fs/memory.current", "plenty\n");
    CU_ASSERT(!is_near_limit());
}

TEST(a_very_long_name_still_leads_to_the_root) {
    char membership[5000] = "0::/";
    memset(membership + 4, 'x', sizeof membership - 5);
    belong_to(membership);
    write_file("fs/memory.max", "8000\n");
    write_file("fs/memory.current", "7500\n");
    CU_ASSERT(is_near_limit());
}
