/* The input is a heap's name, and then its figures. Whatever they are, the name stays one quoted string. */
#include "allocator/observe/formats.h"
#include "fuzz/harness/report.h"
#include "fuzz/harness/target.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

static char text[256 * KIB];

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    FUZZ_CHECK(setlocale(LC_CTYPE, "C.UTF-8"), "locale", "C.UTF-8 is missing");
    return 0;
}

static size_t format(char *buffer, size_t size_bytes, const struct bh_stats *stats,
                     enum bh_stats_format kind) {
    struct output output = output_to_memory(buffer, size_bytes);
    format_stats(&output, stats, 1, kind);
    output_finish(&output);
    return output.total_bytes;
}

/* The C library decodes it, so that the check shares nothing with what it checks. */
static void check_characters(const char *at) {
    for (wchar_t character; *at;) {
        size_t length = mbrtowc(&character, at, strnlen(at, 4), &(mbstate_t){0});
        FUZZ_CHECK(length <= 4 && character <= 0x10ffff, "not-utf-8", "at \"%.20s\"", at);
        FUZZ_CHECK(character == '\n' || (character >= ' ' && character < 0x7f) || character >= 0xa0,
                   "control-character", "U+%04X", (unsigned)character);
        at += length;
    }
}

/* The number of strings, none of which may pass the end of its line. */
static size_t count_strings(const char *at, const char *escapes) {
    size_t count = 0;
    for (; (at = strchr(at, '"')); at++, count++)
        for (at++; *at != '"'; at++) {
            FUZZ_CHECK(*at && *at != '\n', "open-string", "after %zu strings", count);
            if (*at == '\\')
                FUZZ_CHECK(*++at && strchr(escapes, *at), "bad-escape", "\\%c", *at);
        }
    return count;
}

static void check_format(struct bh_stats *stats, enum bh_stats_format kind, size_t short_bytes) {
    const char *escapes = kind == BH_STATS_PROMETHEUS ? "\\\"n" : "\\\"nu";
    struct bh_stats unnamed = *stats;
    unnamed.name[0] = '\0';
    format(text, sizeof text, &unnamed, kind);
    size_t string_count = count_strings(text, escapes), length = format(text, sizeof text, stats, kind);
    FUZZ_CHECK(length == strlen(text), "length", "%zu for %zu", length, strlen(text));
    FUZZ_CHECK(count_strings(text, escapes) == string_count, "injection", "%s", text);
    check_characters(text);

    char *start = malloc(short_bytes);
    FUZZ_CHECK(format(start, short_bytes, stats, kind) == length &&
                   strlen(start) == min_size(length, short_bytes - 1) &&
                   strncmp(start, text, short_bytes - 1) == 0,
               "truncation", "to %zu bytes", short_bytes);
    free(start);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    struct bh_stats stats = {.class_count = 2, .order_count = 3};
    memcpy(&stats, data, min_size(size_bytes, offsetof(struct bh_stats, class_count)));
    for (size_t i = 0; i < stats.class_count; i++)
        stats.classes[i] = (struct bh_class_stats){16 << i, stats.live_bytes, stats.cached_bytes,
                                                   stats.hole_bytes, (enum bh_tier)i};
    for (enum bh_stats_format kind = BH_STATS_TEXT; kind <= BH_STATS_PROMETHEUS; kind++)
        check_format(&stats, kind, 1 + size_bytes * 7);

    struct output output = output_to_memory(text, sizeof text);
    output_quoted(&output, (const char *)data, size_bytes, QUOTE_XML);
    output_finish(&output);
    check_characters(text);
    FUZZ_CHECK(!strpbrk(text, "<>\"'\n"), "markup", "%s", text);
    for (const char *at = text; (at = strchr(at, '&')); at++)
        FUZZ_CHECK(at[1] == '#', "markup", "%s", text);
    return 0;
}
