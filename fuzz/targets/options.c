/* The parser of options, on any text. What it accepts must not depend on how that was spelt. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "allocator/process/options.h"
#include "fuzz/harness/report.h"
#include "fuzz/harness/target.h"

static size_t warning_count;

static void warn(struct os *os, const char *line) {
    (void)os;
    size_t length = 0;
    while ((unsigned char)line[length] >= ' ')
        length++;
    FUZZ_CHECK(strncmp(line, "buddyheap: ", 11) == 0 && strcmp(line + length, "\n") == 0, "not-one-line",
               "%s", line);
    warning_count++;
}

/* From a copy of exactly its length, so that ASan sees any read past it. */
static bool parse(struct options *options, const char *text) {
    char *copy = strdup(text);
    warning_count = 0;
    fuzz_call_count++;
    FUZZ_TRACE("parse \"%s\"", text);
    bool all_good = options_parse(options, copy, &(struct os){.warn = warn});
    FUZZ_CHECK(all_good == !warning_count, "silent-refusal", "it gave %d after %zu warnings", all_good,
               warning_count);
    free(copy);
    return all_good;
}

static bool are_alike(const struct options *a, const struct options *b) {
    return a->limit_bytes == b->limit_bytes && a->fit == b->fit && a->background == b->background &&
           a->huge_pages == b->huge_pages && a->stats == b->stats && a->profile == b->profile &&
           a->profile_interval_bytes == b->profile_interval_bytes &&
           strnlen(a->profile_prefix, OPTION_PATH_BYTES) == strlen(b->profile_prefix);
}

static void check_spellings(char *text) {
    struct options first = DEFAULT_OPTIONS, second = DEFAULT_OPTIONS;
    bool all_good = parse(&first, text);
    FUZZ_CHECK((first.limit_bytes == SIZE_MAX ||
                (first.limit_bytes >= 256 * KIB && first.limit_bytes <= PTRDIFF_MAX)) &&
                   first.fit <= FIT_WORST && (first.background | first.huge_pages | first.stats) <= 1,
               "out-of-range", "limit %zu, fit %zu", first.limit_bytes, first.fit);
    for (char *letter = text; *letter; letter++)
        *letter = (char)(*letter == '_' ? '-' : *letter == ',' ? ';' : toupper((unsigned char)*letter));
    FUZZ_CHECK(parse(&second, text) == all_good && are_alike(&first, &second), "spelling-matters", "%s",
               text);
}

/* The number that the text starts with, in each unit, against plain arithmetic. */
static void check_sizes(const char *text) {
    static const char *const units[5] = {"", "K", " MiB", "gb", "T"};
    unsigned long long number = strtoull(text, NULL, 10);
    for (unsigned power = 0; power < ARRAY_COUNT(units); power++) {
        char line[64];
        bool has_half = power && number % 2;
        unsigned __int128 expected = ((unsigned __int128)number * 2 + has_half) << 10 * power >> 1;
        bool is_valid = expected >= 256 * KIB && expected <= PTRDIFF_MAX;
        struct options options = DEFAULT_OPTIONS;
        (void)snprintf(line, sizeof line, "limit=%llu%s%s", number, has_half ? ".5" : "", units[power]);
        FUZZ_CHECK(parse(&options, line) == is_valid &&
                       options.limit_bytes == (is_valid ? expected : SIZE_MAX),
                   "wrong-size", "%s gave %zu", line, options.limit_bytes);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    char *text = calloc(size_bytes + 1, 1);
    memcpy(text, data, size_bytes);
    check_sizes(text);
    check_spellings(text);
    free(text);
    return 0;
}
