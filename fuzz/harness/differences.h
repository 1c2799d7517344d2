/* Promises of buddyheap's that C does not make, and that another allocator may be excused. */
#pragma once

enum difference {
    DIFFERENCE_TINY_ALIGNMENT = 1 << 0,
    DIFFERENCE_WASTE = 1 << 1,
    DIFFERENCE_ZERO_SIZE = 1 << 2,
    DIFFERENCE_REALLOC_ZERO = 1 << 3,
    DIFFERENCE_ERRNO_ON_FAILURE = 1 << 4,
    DIFFERENCE_ERRNO_KEPT = 1 << 5,
    DIFFERENCE_POSIX_MEMALIGN_ERRNO = 1 << 6,
    DIFFERENCE_ALIGNED_ALLOC_EINVAL = 1 << 7,
    DIFFERENCE_MEMALIGN_ROUNDING = 1 << 8,
    DIFFERENCE_ZERO_SIZE_ALIGNMENT = 1 << 9,
};

/* Also the name of the finding, when the difference is not allowed. */
const char *difference_name(enum difference difference);

/* The set that a list of names stands for. An unknown name ends the process with a message. */
unsigned differences_parse(const char *names);
