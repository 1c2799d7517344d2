/* The process's usage, in the forms that glibc's calls give it. */
#pragma once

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
/* To stderr. With the option `stats`, also at exit. */
void report_summary(void);
int report_xml(FILE *stream);
