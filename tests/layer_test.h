/* Assertions and a seeded generator for the tests of the allocator's layers. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "allocator/base.h"
#include "tests/support/test.h"

static inline size_t random_below(unsigned *seed, size_t bound) {
    return (size_t)rand_r(seed) % bound;
}

/* From 1 to 2^max_bits, with every magnitude as likely as any other. */
static inline size_t random_magnitude(unsigned *seed, unsigned max_bits) {
    return 1 + random_below(seed, (size_t)1 << random_below(seed, max_bits + 1));
}

/* Whether a layer's check named the `expected` invariant, or with NULL found none broken. */
static inline bool check_says(const char *verdict, const char *expected) {
    bool matches = expected ? verdict && strstr(verdict, expected) : !verdict;
    if (!matches)
        printf("\nexpected \"%s\", got \"%s\"", expected ? expected : "", verdict ? verdict : "");
    return matches;
}

/* CUnit's own fatal assertions look to analysers as if they returned. */
#define ASSERT(condition)                                                                                    \
    do {                                                                                                     \
        bool holds = (condition);                                                                            \
        CU_assertImplementation(holds, __LINE__, #condition, __FILE__, "", CU_TRUE);                         \
        if (!holds)                                                                                          \
            abort();                                                                                         \
    } while (0)

#define ASSERT_SOUND(check) ASSERT(check_says(check, NULL))

/* Flips bits in a sound structure, expects the check to name the invariant, and mends it again. */
#define ASSERT_DETECTS(check, field, bits, invariant)                                                        \
    do {                                                                                                     \
        ASSERT_SOUND(check);                                                                                 \
        (field) ^= (bits);                                                                                   \
        CU_ASSERT(check_says(check, invariant));                                                             \
        (field) ^= (bits);                                                                                   \
    } while (0)
