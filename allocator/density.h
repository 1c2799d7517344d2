/* Learns whether a program touches the large blocks that it asks for.
 *
 * A huge page is faulted in ten times faster than its small pages are, but it is resident whole. So large
 * blocks get huge pages only on credit, which blocks on small pages earn by turning out to be well used.
 */
#pragma once

#include "allocator/os.h"

struct density {
    char *watched;
    size_t watched_bytes;
    size_t sampled_bytes, resident_bytes;
    size_t credit_bytes;
};

/* Notes fresh memory on small pages, to be judged once the program has had the time to use it. */
void density_watch(struct density *density, void *start, size_t size_bytes);
/* Judges the watched memory. It must be called before that memory is unmapped. */
void density_judge(struct density *density, struct os *os);
/* Whether this much may go on huge pages. */
bool density_spend(struct density *density, struct os *os, size_t size_bytes);
