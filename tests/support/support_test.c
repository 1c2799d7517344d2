#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/test.h"

static void complain_and_abort(void *message) {
    fputs(message, stderr);
    abort();
}

static void complain_and_exit(void *message) {
    fputs(message, stderr);
    _exit(3);
}

TEST(child_reports_exit_code_and_stderr) {
    struct child_result result = run_in_child(complain_and_exit, "trouble");
    CU_ASSERT_EQUAL(result.signal, 0);
    CU_ASSERT_EQUAL(result.exit_code, 3);
    CU_ASSERT_STRING_EQUAL(result.stderr_text, "trouble");
}

TEST(death_test_needs_both_the_abort_and_the_message) {
    CU_ASSERT_TRUE(aborts_with(complain_and_abort, "some trouble here", "trouble"));
    CU_ASSERT_FALSE(aborts_with(complain_and_abort, "all is well", "trouble"));
    CU_ASSERT_FALSE(aborts_with(complain_and_exit, "trouble", "trouble"));
}
