#include "allocator/process/report.h"

#include "allocator/observe/formats.h"
#include "allocator/observe/stats.h"
#include "allocator/process/process.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static struct usage process_usage(void) {
    struct usage usage = {0};
    if (process_caller("mallinfo", NULL).instance)
        usage_read(&process_instance, &usage);
    return usage;
}

struct glibc_mallinfo2 report_mallinfo2(void) {
    struct usage usage = process_usage();
    return (struct glibc_mallinfo2){.arena = usage.footprint_bytes - usage.huge_bytes,
                                    .hblks = usage.huge_count,
                                    .hblkhd = usage.huge_bytes,
                                    .fsmblks = usage.cached_bytes,
                                    .uordblks = usage.live_bytes - usage.huge_bytes,
                                    .fordblks = usage.footprint_bytes - usage.live_bytes,
                                    .keepcost = usage.dirty_bytes};
}

static int saturate(size_t value) {
    return (int)min_size(value, INT_MAX);
}

struct glibc_mallinfo report_mallinfo(void) {
    struct glibc_mallinfo2 wide = report_mallinfo2();
    return (struct glibc_mallinfo){.arena = saturate(wide.arena),
                                   .hblks = saturate(wide.hblks),
                                   .hblkhd = saturate(wide.hblkhd),
                                   .fsmblks = saturate(wide.fsmblks),
                                   .uordblks = saturate(wide.uordblks),
                                   .fordblks = saturate(wide.fordblks),
                                   .keepcost = saturate(wide.keepcost)};
}

void report_stats(struct bh_stats *stats) {
    struct usage usage = process_usage();
    stats_from_usage(stats, &usage, 0, PROCESS_HEAP_NAME);
    stats_add_rss(stats, "/proc/thread-self/statm");
}

void report_summary(void) {
    struct bh_stats stats;
    char buffer[KIB];
    struct output output = output_to_fd(STDERR_FILENO, buffer, sizeof buffer);
    report_stats(&stats);
    format_text(&output, &stats, 1);
    output_finish(&output);
}

int report_xml(FILE *stream) {
    struct usage usage = process_usage();
    int length = fprintf(
        stream,
        "<malloc version=\"buddyheap-1\">\n"
        "<total type=\"live\" size=\"%zu\"/>\n<total type=\"cached\" size=\"%zu\"/>\n"
        "<total type=\"holes\" size=\"%zu\"/>\n<total type=\"dirty\" size=\"%zu\"/>\n"
        "<total type=\"metadata\" size=\"%zu\"/>\n<total type=\"mmap\" count=\"%zu\" size=\"%zu\"/>\n"
        "<system type=\"current\" size=\"%zu\"/>\n<system type=\"max\" size=\"%zu\"/>\n"
        "<aspace type=\"total\" size=\"%zu\"/>\n</malloc>\n",
        usage.live_bytes, usage.cached_bytes, usage.hole_bytes, usage.dirty_bytes, usage.metadata_bytes,
        usage.huge_count, usage.huge_bytes, usage.footprint_bytes, usage.peak_bytes, usage.mapped_bytes);
    return length < 0 ? -1 : 0;
}

/* Above the numbers that programs and shell scripts choose for themselves. */
enum { SPARE_FD_MIN = 256 };

static int spare_stderr = -1;
static struct stat spare_status;

/* Many programs, all of coreutils among them, close stderr in an exit handler that runs before ours. */
__attribute__((constructor(102))) static void keep_spare_stderr(void) {
    if (process_options().stats && fstat(STDERR_FILENO, &spare_status) == 0)
        spare_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, SPARE_FD_MIN);
}

/* The program may have closed the spare too, and used its number for a file of its own. */
static int final_stderr(void) {
    struct stat status;
    bool needs_spare = fstat(STDERR_FILENO, &status) != 0 && fstat(spare_stderr, &status) == 0 &&
                       status.st_dev == spare_status.st_dev && status.st_ino == spare_status.st_ino;
    return needs_spare ? spare_stderr : STDERR_FILENO;
}

__attribute__((destructor)) static void report_at_exit(void) {
    if (!process_options().stats)
        return;
    struct usage usage = process_usage();
    (void)dprintf(final_stderr(),
                  "buddyheap: peak %zu KiB; now %zu KiB, of which %zu KiB live, %zu cached, %zu holes, %zu "
                  "dirty and %zu metadata\n",
                  usage.peak_bytes / KIB, usage.footprint_bytes / KIB, usage.live_bytes / KIB,
                  usage.cached_bytes / KIB, usage.hole_bytes / KIB, usage.dirty_bytes / KIB,
                  usage.metadata_bytes / KIB);
}
