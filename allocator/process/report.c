#include "allocator/process/report.h"

#include "allocator/observe/usage.h"
#include "allocator/process/process.h"

#include <limits.h>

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

void report_summary(void) {
    struct usage usage = process_usage();
    (void)dprintf(2, "buddyheap: peak %zu KiB; now %zu KiB, of which %zu KiB live\n", usage.peak_bytes / KIB,
                  usage.footprint_bytes / KIB, usage.live_bytes / KIB);
}

int report_xml(FILE *stream) {
    struct usage usage = process_usage();
    int length =
        fprintf(stream,
                "<malloc version=\"buddyheap-1\">\n<total type=\"live\" size=\"%zu\"/>\n"
                "<system type=\"current\" size=\"%zu\"/>\n<system type=\"max\" size=\"%zu\"/>\n</malloc>\n",
                usage.live_bytes, usage.footprint_bytes, usage.peak_bytes);
    return length < 0 ? -1 : 0;
}

__attribute__((destructor)) static void report_at_exit(void) {
    if (process_options().stats)
        report_summary();
}
