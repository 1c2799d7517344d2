/* Reads the memory controller's files, version 1 or 2, without allocating. Part of the os layer. */
#pragma once

#include <stdbool.h>

/* Whether the group named in `membership_path`, or one above it, uses 7/8 of its limit or more.
 * File cache that the kernel would drop first does not count. False where the files are missing. */
bool cgroup_is_near_limit(const char *membership_path, const char *mount_path);
