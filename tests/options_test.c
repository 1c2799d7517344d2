#include "allocator/process/options.h"

#include "tests/fixture.h"

static struct options options;

static bool parse(const char *text) {
    reset_os(PAGE_BYTES);
    options = (struct options)DEFAULT_OPTIONS;
    bool all_good = options_parse(&options, text, &fake.os);
    ASSERT(all_good == (fake.warning_count == 0));
    return all_good;
}

TEST(a_setting_means_the_same_however_it_is_typed) {
    static const char *const spellings[] = {
        "limit=67108864,huge_pages=off",         "limit=65536k;huge-pages=0",
        " LIMIT = 64 MiB , Huge_Pages = No ",    "limit=64mb huge_pages=false",
        "limit=0.0625G:huge_pages=OFF",          "limit=64M\r\nhuge_pages=off\r\n",
        "\"limit=64M,huge_pages=off\"",          "limit='64 M'\thuge_pages=\"off\"",
        ",,limit=1G,limit=64M,,huge_pages=off,",
    };
    for (size_t i = 0; i < ARRAY_COUNT(spellings); i++) {
        CU_ASSERT(parse(spellings[i]) && options.limit_bytes == 64 * MIB && !options.huge_pages);
        CU_ASSERT(options.background && options.fit == FIT_BEST && !options.stats);
    }
    CU_ASSERT(parse("") && parse("stats") && options.stats);
    CU_ASSERT(parse("limit=64M,limit=none") && options.limit_bytes == SIZE_MAX);
}

TEST(a_size_that_is_wrong_or_ambiguous_is_refused) {
    static const char *const texts[] = {
        "limit",
        "limit=",
        "limit=64",
        "limit=-1",
        "limit=M",
        "limit=1e9",
        "limit=0x40000",
        "limit=1.2.3G",
        "limit=1048576.5",
        "limit=64Mbits",
        "limit=50%",
        "limit=8388608T",
        "limit=99999999999999999999",
    };
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
        CU_ASSERT(!parse(texts[i]) && options.limit_bytes == SIZE_MAX);
        CU_ASSERT(fake.warning_count == 1 && check_says(fake.last_line, "such as 64M"));
    }
}

TEST(each_wrong_option_gets_one_line_and_the_others_apply) {
    CU_ASSERT(!parse("colour=red,limit=1G,fit=next") && options.limit_bytes == 1024 * MIB);
    CU_ASSERT(fake.warning_count == 2 && options.fit == FIT_BEST);
    CU_ASSERT(check_says(fake.last_line, "fit=\"next\"") &&
              check_says(fake.last_line, "first, best or worst"));
    CU_ASSERT(!parse("\033[2J%s=1") && check_says(fake.last_line, "\"?[2J%s\": the options are limit, fit"));
}

TEST(an_empty_value_does_not_swallow_the_next_option) {
    CU_ASSERT(!parse("fit= background=off") && fake.warning_count == 1 && !options.background);
}

TEST(applying_reaches_every_layer) {
    ASSERT(parse("limit=64M,fit=worst,huge_pages=off,background=on"));
    reset_instance();
    options_apply(&options, &instance, NULL);
    CU_ASSERT(instance.heap.space.limit_bytes == 64 * MIB && !instance.heap.space.huge_pages_wanted);
    CU_ASSERT(instance.heap.zones[0]->fit.policy == FIT_WORST && instance.background.is_allowed);
}
