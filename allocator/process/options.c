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
static bool parse_size(struct text text, size_t min_bytes, size_t max_bytes, size_t *value) {
    size_t point = span(text, 0, "0123456789"), end = point;
    if (point < text.length && text.start[point] == '.')
        end = span(text, point + 1, "0123456789");
    size_t unit = span(text, end, BLANKS);
    unsigned shift;
    if (!point || point > 19 || !parse_unit((struct text){text.start + unit, text.length - unit}, &shift) ||
        (end > point && !shift))
        return false;
    size_t whole = 0, fraction_bytes = 0;
    for (size_t i = 0; i < point; i++)
        whole = whole * 10 + (size_t)(text.start[i] - '0');
    for (size_t i = end - 1; i > point; i--)
        fraction_bytes = (fraction_bytes + ((size_t)(text.start[i] - '0') << shift)) / 10;
    *value = (whole << shift) + fraction_bytes;
    return whole <= max_bytes >> shift && *value >= min_bytes && *value <= max_bytes;
}

static bool is_none(struct text text) {
    return is_word(text, "none") || is_word(text, "off");
}

static bool parse_limit(struct text text, size_t *value) {
    *value = SIZE_MAX;
    /* A program could not start on less, and "limit=64" is more likely a missing unit. */
    return is_none(text) || is_word(text, "unlimited") || parse_size(text, 256 * KIB, PTRDIFF_MAX, value);
}

static bool parse_interval(struct text text, size_t *value) {
    return parse_size(text, KIB, KIB * MIB, value);
}

/* Gives how much of the text to keep. */
static bool parse_path(struct text text, size_t *value) {
    *value = is_none(text) ? 0 : text.length;
    return text.length && text.length < OPTION_PATH_BYTES;
}

#define AT(member) offsetof(struct options, member)

static const struct option {
    struct option_help help;
    size_t offset;
    bool (*parse)(struct text text, size_t *value);
    const char *choices;
} table[OPTION_COUNT] = {
    {{"limit", "SIZE", "fail requests beyond this footprint, such as 64M"},
     AT(limit_bytes),
     parse_limit,
     "a size from 256K up, such as 64M or 1.5GiB, or none"},
    {{"fit", "POLICY", "which hole a mid-sized block takes: best, first or worst"},
     AT(fit),
     parse_fit,
     "first, best or worst"},
    {{"background", NULL, "let a thread give memory back (on by default)"},
     AT(background),
     parse_switch,
     "on or off"},
    {{"huge_pages", NULL, "use huge pages where they pay (on by default)"},
     AT(huge_pages),
     parse_switch,
     "on or off"},
    {{"stats", NULL, "print a summary on stderr at exit"}, AT(stats), parse_switch, "on or off"},
    {{"profile", NULL, "sample allocations, and write profiles for pprof"},
     AT(profile),
     parse_switch,
     "on or off"},
    {{"profile_interval", "SIZE", "bytes allocated between samples (2M by default)"},
     AT(profile_interval_bytes),
     parse_interval,
     "a size from 1K to 1G"},
    {{"profile_prefix", "PATH", "write PATH.PID.heap (buddyheap by default), or none"},
     AT(profile_prefix),
     parse_path,
     "a path of under 512 bytes, or none"},
};

const struct option_help *options_help(size_t position) {
    return &table[position].help;
}

/* Keeps a message to one short line, whatever was typed. */
static const char *shown(struct text text, char buffer[static SHOWN_MAX_BYTES + 1]) {
    size_t length = min_size(text.length, SHOWN_MAX_BYTES);
    for (size_t i = 0; i < length; i++)
        buffer[i] = (char)((unsigned char)text.start[i] < ' ' ? '?' : text.start[i]);
    buffer[length] = '\0';
    return buffer;
}

static const struct option *find_option(struct text name) {
    for (const struct option *option = table; option < table + OPTION_COUNT; option++)
        if (is_word(name, option->help.name))
            return option;
    return NULL;
}

static bool set_option(struct options *options, const struct option *option, struct text value,
                       struct os *os) {
    char line[256], buffer[SHOWN_MAX_BYTES + 1], *member = (char *)options + option->offset;
    size_t parsed;
    if (!option->parse(value, &parsed)) {
        (void)snprintf(line, sizeof line, "buddyheap: ignoring %s=\"%s\": the value must be %s\n",
                       option->help.name, shown(value, buffer), option->choices);
        os->warn(os, line);
        return false;
    }
    if (option->parse == parse_path)
        memcpy(memset(member, 0, OPTION_PATH_BYTES), value.start, parsed);
    else
        memcpy(member, &parsed, sizeof parsed);
    return true;
}

static bool reject_name(struct text name, struct os *os) {
    char line[256], buffer[SHOWN_MAX_BYTES + 1];
    int length = snprintf(line, sizeof line, "buddyheap: ignoring unknown option \"%s\": the options are",
                          shown(name, buffer));
    for (size_t i = 0; i < ARRAY_COUNT(table); i++)
        length += snprintf(line + length, sizeof line - (size_t)length, " %s%s", table[i].help.name,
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
    /* As in "fit= limit=1G", where the word is the next option's name. */
    if (**cursor == '=' && value.start[-1] != '=') {
        *cursor = value.start;
        return (struct text){value.start, 0};
    }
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

/* Between quotes, a path may hold separators. One whose quote is not closed comes back empty. */
static struct text next_path(const char **cursor) {
    const char *start = *cursor + strspn(*cursor, BLANKS);
    bool is_quoted = *start && strchr(QUOTES, *start);
    const char *end = is_quoted ? strchrnul(start + 1, *start) : start + strcspn(start, SEPARATORS QUOTES);
    /* As in "profile_prefix= limit=1G", where the word is the next option's name. */
    if (start > *cursor && !is_quoted && find_option((struct text){start, strcspn(start, "=")}))
        end = start;
    *cursor = end;
    return (struct text){start + is_quoted, is_quoted && !*end ? 0 : (size_t)(end - start) - is_quoted};
}

bool options_parse(struct options *options, const char *text, struct os *os) {
    bool all_good = true;
    while (*text && *(text += strspn(text, SEPARATORS QUOTES))) {
        struct text name = next_word(&text), value = {"on", 2};
        const struct option *option = find_option(name);
        bool is_path = option && option->parse == parse_path;
        if (*text == '=') {
            text++;
            value = is_path ? next_path(&text) : next_value(&text);
        } else if (is_path) {
            value.length = 0;
        }
        all_good &= option ? set_option(options, option, value, os) : reject_name(name, os);
    }
    return all_good;
}

void options_apply(const struct options *options, struct instance *instance, struct cache *own) {
    POKE(instance->heap.space.huge_pages_wanted, options->huge_pages != 0);
    heap_set_fit_policy(&instance->heap, (enum fit_policy)options->fit);
    instance_allow_background(instance, options->background);
    instance_set_limit(instance, own, options->limit_bytes);
}
