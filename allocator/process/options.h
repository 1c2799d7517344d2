/* The options, from one table: parses text such as "limit=64MiB, fit=first" and applies it to an instance. */
#pragma once

#include "allocator/instance.h"

enum { OPTION_PATH_BYTES = 512, OPTION_COUNT = 8 };

struct options {
    size_t limit_bytes;
    size_t fit; /* An enum fit_policy. */
    size_t background, huge_pages, stats;
    size_t profile, profile_interval_bytes;
    char profile_prefix[OPTION_PATH_BYTES]; /* Empty for none. */
};

/* At this interval, unwinding takes about 1 % of a program that allocates a gigabyte a second. */
#define DEFAULT_OPTIONS                                                                                      \
    {                                                                                                        \
        .limit_bytes = SIZE_MAX, .fit = FIT_BEST, .background = true, .huge_pages = true,                    \
        .profile_interval_bytes = 2 * MIB, .profile_prefix = "buddyheap"                                     \
    }

/* Sets the options that `text` names. Each wrong one is left as it was, and gets one line through os->warn.
 * False if there was any. Allocates nothing. */
bool options_parse(struct options *options, const char *text, struct os *os);

/* For the command line, which has a flag for each option. */
struct option_help {
    const char *name, *placeholder, *meaning; /* A switch has no placeholder. */
};

const struct option_help *options_help(size_t position);

/* All but the profiler's, which belong to the process. */
void options_apply(const struct options *options, struct instance *instance, struct cache *own);
