#include "fuzz/harness/differences.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* In the order of the enum's bits. */
static const char *const known_names[] = {
    "tiny-alignment",
    "waste",
    "zero-size",
    "realloc-zero",
    "errno-on-failure",
    "errno-kept",
    "posix-memalign-errno",
    "aligned-alloc-einval",
    "memalign-rounding",
    "zero-size-alignment",
};

enum { NAME_COUNT = sizeof known_names / sizeof *known_names };

const char *difference_name(enum difference difference) {
    return known_names[__builtin_ctz(difference)];
}

static unsigned parse_one(const char *name, size_t length) {
    for (unsigned i = 0; i < NAME_COUNT; i++) {
        if (strlen(known_names[i]) == length && strncasecmp(known_names[i], name, length) == 0) {
            return 1U << i;
        }
    }
    (void)fprintf(stderr, "no difference is named '%.*s'; choose from:", (int)length, name);
    for (unsigned i = 0; i < NAME_COUNT; i++) {
        (void)fprintf(stderr, " %s", known_names[i]);
    }
    (void)fputc('\n', stderr);
    exit(2);
}

unsigned differences_parse(const char *names) {
    unsigned set = 0;
    for (names += strspn(names, ", "); *names != '\0'; names += strspn(names, ", ")) {
        size_t length = strcspn(names, ", ");
        set |= parse_one(names, length);
        names += length;
    }
    return set;
}
