#include "allocator/process/options.h"

#include <stdio.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define SEPARATORS ",;:" BLANKS
#define QUOTES "\"'"

enum { SHOWN_MAX_BYTES = 40 };

struct text {
    const char *start;
    size_t length;
};

/* Letter case does not matter, and - is _. Not by locale, which may not be set up yet. */
static bool is_word(struct text text, const char *word) {
    for (size_t i = 0; i < text.length; i++) {
        int letter = text.start[i] >= 'A' && text.start[i] <= 'Z' ? text.start[i] - 'A' + 'a' : text.start[i];
        if ((letter == '-' ? '_' : letter) != word[i])
            return false;
    }
    return !word[text.length];
}

static bool parse_word(struct text text, const char *const *words, size_t *position) {
    for (*position = 0; words[*position]; ++*position)
        if (is_word(text, words[*position]))
            return true;
    return false;
}

static bool parse_switch(struct text text, size_t *value) {
    static const char *const words[] = {"off", "on", "false", "true", "no", "yes", "0", "1", NULL};
    bool found = parse_word(text, words, value);
    *value %= 2;
    return found;
}

static bool parse_fit(struct text text, size_t *value) {
    static const char *const words[] = {
        [FIT_BEST] = "best", [FIT_FIRST] = "first", [FIT_WORST] = "worst", NULL};
    return parse_word(text, words, value);
}

static bool parse_unit(struct text text, unsigned *shift) {
    static const char *const words[] = {"",    "b", "bytes", "k",   "kb", "kib", "m",   "mb",
                                        "mib", "g", "gb",    "gib", "t",  "tb",  "tib", NULL};
    size_t position;
    bool found = parse_word(text, words, &position);
    *shift = 10 * (unsigned)(position / 3);
    return found;
}

static size_t span(struct text text, size_t from, const char *characters) {
    return min_size(from + strspn(text.start + from, characters), text.length);
}

/* Such as 64M, 64 MiB or 1.5g. Every unit is a power of 1024. */
static bool parse_size(struct text text, size_t *value) {
    if (is_word(text, "none") || is_word(text, "off") || is_word(text, "unlimited")) {
        *value = SIZE_MAX;
        return true;
    }
    size_t point = span(text, 0, "0123456789"), end = point;
    if (point < text.length && text.start[point] == '.')
        end = span(text, point + 1, "0123456789");
    size_t unit = span(text, end, BLANKS);
    unsigned shift;
    if (!point || end > 20 || !parse_unit((struct text){text.start + unit, text.length - unit}, &shift) ||
        (end > point && !shift))
        return false;
    unsigned __int128 digits = 0, divisor = 1;
    for (size_t i = 0; i < end; i++)
        if (i != point) {
            digits = digits * 10 + (unsigned)(text.start[i] - '0');
            divisor *= i > point ? 10 : 1;
        }
    digits = (digits << shift) / divisor;
    *value = (size_t)digits;
    /* A program could not start on less, and "limit=64" is more likely a missing unit. */
    return digits >= 256 * KIB && digits <= PTRDIFF_MAX;
}

static const struct option {
    const char *name;
    size_t offset;
    bool (*parse)(struct text text, size_t *value);
    const char *choices;
} table[] = {
    {"limit", offsetof(struct options, limit_bytes), parse_size,
     "a size from 256K up, such as 64M or 1.5GiB, or none"},
    {"fit", offsetof(struct options, fit), parse_fit, "first, best or worst"},
    {"background", offsetof(struct options, background), parse_switch, "on or off"},
    {"huge_pages", offsetof(struct options, huge_pages), parse_switch, "on or off"},
    {"stats", offsetof(struct options, stats), parse_switch, "on or off"},
};

/* Keeps a message to one short line, whatever was typed. */
static const char *shown(struct text text, char buffer[static SHOWN_MAX_BYTES + 1]) {
    size_t length = min_size(text.length, SHOWN_MAX_BYTES);
    for (size_t i = 0; i < length; i++)
        buffer[i] = (char)((unsigned char)text.start[i] < ' ' ? '?' : text.start[i]);
    buffer[length] = '\0';
    return buffer;
}

static bool set_option(struct options *options, struct text name, struct text value, struct os *os) {
    char line[256], buffer[SHOWN_MAX_BYTES + 1];
    for (const struct option *option = table; option < table + ARRAY_COUNT(table); option++) {
        size_t parsed;
        if (!is_word(name, option->name))
            continue;
        if (option->parse(value, &parsed)) {
            memcpy((char *)options + option->offset, &parsed, sizeof parsed);
            return true;
        }
        (void)snprintf(line, sizeof line, "buddyheap: ignoring %s=\"%s\": the value must be %s\n",
                       option->name, shown(value, buffer), option->choices);
        os->warn(os, line);
        return false;
    }
    int length = snprintf(line, sizeof line, "buddyheap: ignoring unknown option \"%s\": the options are",
                          shown(name, buffer));
    for (size_t i = 0; i < ARRAY_COUNT(table); i++)
        length += snprintf(line + length, sizeof line - (size_t)length, " %s%s", table[i].name,
                           i + 1 < ARRAY_COUNT(table) ? "," : "\n");
    os->warn(os, line);
    return false;
}

static struct text next_word(const char **cursor) {
    struct text word = {*cursor + strspn(*cursor, BLANKS QUOTES), 0};
    word.length = strcspn(word.start, "=" SEPARATORS QUOTES);
    *cursor = word.start + word.length + strspn(word.start + word.length, BLANKS QUOTES);
    return word;
}

static struct text next_value(const char **cursor) {
    struct text value = next_word(cursor);
    /* A space may also stand between a number and its unit. */
    const char *after_unit = *cursor;
    struct text unit = next_word(&after_unit);
    unsigned shift;
    if (value.length && unit.length && parse_unit(unit, &shift)) {
        value.length = (size_t)(unit.start + unit.length - value.start);
        *cursor = after_unit;
    }
    return value;
}

bool options_parse(struct options *options, const char *text, struct os *os) {
    bool all_good = true;
    while (*(text += strspn(text, SEPARATORS QUOTES))) {
        struct text name = next_word(&text), value = {"on", 2};
        if (*text == '=') {
            text++;
            value = next_value(&text);
        }
        all_good &= set_option(options, name, value, os);
    }
    return all_good;
}

void options_apply(const struct options *options, struct instance *instance, struct cache *own) {
    POKE(instance->heap.space.huge_pages_wanted, options->huge_pages != 0);
    heap_set_fit_policy(&instance->heap, (enum fit_policy)options->fit);
    instance_allow_background(instance, options->background);
    instance_set_limit(instance, own, options->limit_bytes);
}
