#include "allocator/process/options.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <string.h>

static struct options options;

static void ignore(struct os *os, const char *line) {
    (void)os, (void)line;
}

static bool parse(const char *text) {
    options = (struct options)DEFAULT_OPTIONS;
    return options_parse(&options, text, &(struct os){.warn = ignore});
}

TEST(a_path_keeps_its_case_and_may_be_quoted) {
    CU_ASSERT(parse("Profile-Prefix = /Var/a=b, profile") && options.profile);
    CU_ASSERT_STRING_EQUAL(options.profile_prefix, "/Var/a=b");
    CU_ASSERT(parse("profile_prefix=\"my files/it's,1:2\" profile_interval=64 KiB"));
    CU_ASSERT_STRING_EQUAL(options.profile_prefix, "my files/it's,1:2");
    CU_ASSERT_EQUAL(options.profile_interval_bytes, 64 * KIB);
    CU_ASSERT(parse("profile_prefix=None") && !*options.profile_prefix);
}

TEST(wrong_values_leave_the_defaults) {
    char too_long[OPTION_PATH_BYTES + 32];
    (void)snprintf(too_long, sizeof too_long, "profile_prefix=%0*d", OPTION_PATH_BYTES, 0);
    const char *texts[] = {
        "profile_prefix", "profile_prefix=",      "profile_prefix=''",     "profile_prefix='open",
        too_long,         "profile_interval=512", "profile_interval=1.5G", "profile_interval=none"};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
        CU_ASSERT_FALSE(parse(texts[i]));
        CU_ASSERT_EQUAL(memcmp(&options, &(struct options)DEFAULT_OPTIONS, sizeof options), 0);
    }
    CU_ASSERT(!parse("profile_prefix= profile=on") && options.profile);
}
