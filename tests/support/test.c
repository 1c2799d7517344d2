#include "tests/support/test.h"

#include <CUnit/Basic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static struct test_case *tests;
static struct test_case **tests_end = &tests;

void test_register(struct test_case *test) {
    *tests_end = test;
    tests_end = &test->next;
}

static bool is_selected(const struct test_case *test, int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        if (strstr(test->name, argv[i]) || strstr(test->suite, argv[i]))
            return true;
    }
    return argc == 1;
}

int main(int argc, char **argv) {
    /* Unbuffered, so that a crash shows which test it was in and a child repeats no output. */
    setvbuf(stdout, NULL, _IONBF, 0);
    CU_set_error_action(CUEA_ABORT);
    CU_initialize_registry();
    CU_pSuite suite = NULL;
    for (struct test_case *test = tests; test; test = test->next) {
        if (!is_selected(test, argc, argv))
            continue;
        if (!suite || strcmp(suite->pName, test->suite) != 0)
            suite = CU_add_suite(test->suite, NULL, NULL);
        CU_add_test(suite, test->name, test->run);
    }
    CU_basic_set_mode(CU_BRM_VERBOSE);
    CU_basic_run_tests();
    bool ran_none = CU_get_number_of_tests_run() == 0;
    bool failed = CU_get_number_of_failures() > 0;
    CU_cleanup_registry();
    if (ran_none)
        fprintf(stderr, "no test matches the arguments\n");
    return ran_none || failed;
}
