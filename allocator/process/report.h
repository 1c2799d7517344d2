/* The process's usage, in our form and in those that glibc's calls give it. */
#pragma once

#include <buddyheap/stats.h>
#include <stdio.h>

/* glibc's layouts, which musl does not declare. */
#define MALLINFO_FIELDS arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost

struct glibc_mallinfo2 {
    size_t MALLINFO_FIELDS;
};

struct glibc_mallinfo {
    int MALLINFO_FIELDS;
};

struct glibc_mallinfo2 report_mallinfo2(void);
struct glibc_mallinfo report_mallinfo(void);
void report_stats(struct bh_stats *stats);
/* The whole text, to stderr. The option `stats` gives one line at exit. */
void report_summary(void);
int report_xml(FILE *stream);
