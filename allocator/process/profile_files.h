/* Writes the process's profiles to PREFIX.PID.heap and PREFIX.PID.peak.heap. Safe inside malloc: it allocates
 * nothing, keeps errno and is no cancellation point. */
#pragma once

#include "allocator/observe/format_profile.h"

#include <limits.h>

struct profile_files {
    struct lock lock; /* Guards the rest. It comes before the profiler's. */
    bool has_warned;
    char prefix[PATH_MAX]; /* Absolute, since daemons change directory. Empty for no files. */
    /* Not on the stack, of which the allocating thread may have little. */
    char path[PATH_MAX + 32], draft_path[PATH_MAX + 40], buffer[16 * KIB];
};

void profile_files_set_prefix(struct profile_files *files, const char *prefix);
/* Replaces the file whole, or leaves it and says so on stderr, once. */
void profile_files_write(struct profile_files *files, const struct profiler *profiler,
                         enum bh_profile_time time);
