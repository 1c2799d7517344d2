/* CUnit tests that register themselves. The library's main() runs them in source order, or only those
 * whose names or file names contain one of its arguments, and fails if any fails or none ran. */
#pragma once

#include <CUnit/CUnit.h>

#include "tests/support/child.h"

struct test_case {
    const char *suite, *name;
    void (*run)(void);
    struct test_case *next;
};

void test_register(struct test_case *test);

#define TEST(name)                                                                                           \
    static void test_##name(void);                                                                           \
    __attribute__((constructor)) static void register_##name(void) {                                         \
        static struct test_case test = {__FILE__, #name, test_##name, NULL};                                 \
        test_register(&test);                                                                                \
    }                                                                                                        \
    static void test_##name(void)
