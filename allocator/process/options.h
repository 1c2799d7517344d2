/* The options, from one table: parses text such as "limit=64MiB, fit=first" and applies it to an instance. */
#pragma once

#include "allocator/instance.h"

struct options {
    size_t limit_bytes;
    size_t fit; /* An enum fit_policy. */
    size_t background, huge_pages, stats;
};

#define DEFAULT_OPTIONS                                                                                      \
    { .limit_bytes = SIZE_MAX, .fit = FIT_BEST, .background = true, .huge_pages = true }

/* Sets the options that `text` names. Each wrong one is left as it was, and gets one line through os->warn.
 * False if there was any. Allocates nothing. */
bool options_parse(struct options *options, const char *text, struct os *os);

void options_apply(const struct options *options, struct instance *instance, struct cache *own);
