/* BUDDYHEAP_OPTIONS and bh_configure(). */
#include <buddyheap.h>

#include "tests/contract/harness/blocks.h"
#include "tests/contract/harness/process.h"

static void require_limit_of_64_mib(void) {
    free(allocate_bytes(48 * MIB));
    REQUIRE_REFUSED(malloc(65 * MIB), ENOMEM);
}

#define LIMIT_SPELLING(name, text)                                                                           \
    SCENARIO(limit_##name, .options = (text)) {                                                              \
        require_limit_of_64_mib();                                                                           \
    }

LIMIT_SPELLING(in_bytes, "limit=67108864")
LIMIT_SPELLING(with_k, "limit=65536k")
LIMIT_SPELLING(with_m, "limit=64M")
LIMIT_SPELLING(with_mib, "limit=64MiB")
LIMIT_SPELLING(with_spaces_and_capitals, " LIMIT = 64 mb , Fit = Best ")
LIMIT_SPELLING(among_empty_items, ",limit=64M,,")
LIMIT_SPELLING(given_twice, "limit=1G,limit=64M")
LIMIT_SPELLING(among_all_others, "fit=first,background=on,limit=64M,huge_pages=on,stats=off")

static void *exercise_here(void *unused) {
    exercise_heap();
    churn(2, 5000);
    return unused;
}

#define SETTING(name, value)                                                                                 \
    SCENARIO(name##_##value##_is_accepted, .options = #name "=" #value) {                                    \
        pthread_t thread = start_thread(exercise_here, NULL);                                                \
        exercise_here(NULL);                                                                                 \
        join_thread(thread);                                                                                 \
    }

SETTING(fit, first)
SETTING(fit, best)
SETTING(fit, worst)
SETTING(background, on)
SETTING(background, off)
SETTING(huge_pages, on)
SETTING(huge_pages, off)
SETTING(stats, off)

static void expect_complaint(const char *const *texts) {
    expect_message("buddyheap: ");
    for (; *texts; texts++)
        expect_message("%s", *texts);
}

/* The options on either side of a wrong one still count. */
#define COMPLAINT(name, text, ...)                                                                           \
    SCENARIO(name##_is_named, .options = "fit=best," text ",limit=64M") {                                    \
        expect_complaint((const char *const[]){__VA_ARGS__, NULL});                                          \
        require_limit_of_64_mib();                                                                           \
    }

COMPLAINT(a_wrong_name, "colour=red", "colour", "limit", "fit", "background", "huge_pages", "stats")
COMPLAINT(a_prefix_of_a_name, "back=on", "back", "limit", "background")
COMPLAINT(a_wrong_fit, "fit=next", "fit", "next", "first", "best", "worst")
COMPLAINT(a_wrong_switch, "background=maybe", "background", "maybe", "on", "off")
COMPLAINT(a_missing_value, "fit=", "fit", "first")
COMPLAINT(a_wrong_unit, "limit=64parsecs", "limit", "64parsecs")
COMPLAINT(a_negative_size, "limit=-1", "limit", "-1")
COMPLAINT(a_size_that_overflows, "limit=99999999999999999999", "limit", "99999999999999999999")
COMPLAINT(a_size_that_its_unit_overflows, "limit=17179869184G", "limit", "17179869184G")
COMPLAINT(a_name_like_a_format, "%s%n=1", "%s%n")

#define TEN_TIMES(text) text text text text text text text text text text
COMPLAINT(a_very_long_name, TEN_TIMES(TEN_TIMES(TEN_TIMES("x"))) "=1", "xxxxxxxx", "limit", "stats")

SCENARIO(configure_sets_and_changes_options) {
    REQUIRE(bh_configure("") == 0);
    REQUIRE(bh_configure("limit=64M,fit=worst") == 0);
    require_limit_of_64_mib();
    REQUIRE(bh_configure("limit=1G") == 0);
    free(allocate_bytes(100 * MIB));
}

SCENARIO(configure_overrides_only_what_it_names, .options = "limit=64M") {
    REQUIRE(bh_configure("fit=first") == 0);
    require_limit_of_64_mib();
}

SCENARIO(configure_reports_a_wrong_option) {
    expect_complaint((const char *const[]){"next", "first", "best", "worst", NULL});
    REQUIRE(bh_configure("fit=next") != 0);
    exercise_heap();
}

SCENARIO(the_fit_can_change_under_live_blocks) {
    static const char *const settings[] = {"fit=first", "fit=worst", "fit=best", "fit=first"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        thin_chain(allocate_chain(2000 + 3000 * i, 2 * MIB), 3);
        REQUIRE(bh_configure(settings[i]) == 0);
        exercise_heap();
    }
}
