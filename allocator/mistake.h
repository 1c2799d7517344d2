/* The mistakes that stop a program, and the one line that says so. */
#pragma once

#include "allocator/os.h"

enum mistake {
    MISTAKE_NONE,
    MISTAKE_DOUBLE_FREE,
    MISTAKE_USE_AFTER_FREE,
    MISTAKE_INTERIOR_POINTER,
    MISTAKE_FOREIGN_POINTER,
    MISTAKE_WRITE_AFTER_FREE,
    MISTAKE_WRONG_SIZE,
    MISTAKE_WRONG_OWNER,
};

/* `block_bytes` is 0 where the block's size is not known. */
COLD _Noreturn void mistake_report(struct os *os, enum mistake mistake, const char *call, const void *address,
                                   size_t block_bytes);

/* For the layers' check functions, which give the first broken invariant as text, or NULL. */
#define CHECK_THAT(condition, broken_invariant)                                                              \
    do {                                                                                                     \
        if (!(condition))                                                                                    \
            return broken_invariant;                                                                         \
    } while (0)

#define CHECK_PART(check)                                                                                    \
    do {                                                                                                     \
        const char *broken_invariant = check;                                                                \
        if (broken_invariant)                                                                                \
            return broken_invariant;                                                                         \
    } while (0)
