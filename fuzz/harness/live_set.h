/* The address ranges that a program holds. Ranges are never empty and never overlap. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { LIVE_SET_CAPACITY = 4096 };

struct live_range {
    uintptr_t start;
    uintptr_t end;
};

/* Empty when `count` and `total_bytes` are zero. */
struct live_set {
    size_t count;
    size_t total_bytes;
    struct live_range ranges[LIVE_SET_CAPACITY]; /* in address order */
};

/* The lowest range that has a byte in [start, start + size_bytes), or NULL. */
const struct live_range *live_set_find(const struct live_set *set, uintptr_t start, size_t size_bytes);

/* Reports the finding "overlap" if any byte of the range is already live. */
void live_set_add(struct live_set *set, uintptr_t start, size_t size_bytes);

void live_set_remove(struct live_set *set, uintptr_t start);

/* Takes these bytes out of whichever ranges have them. */
void live_set_subtract(struct live_set *set, uintptr_t start, size_t size_bytes);
