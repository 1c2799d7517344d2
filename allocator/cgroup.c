#include "allocator/cgroup.h"

#include "allocator/base.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Small, because this runs inside malloc on the program's stack. A pod's version 1 groups take 3 KiB. */
enum { PATH_BYTES = 512, TEXT_BYTES = 4096 };

static const struct version {
    const char *line_marker, *subfolder, *limits[2], *usage, *droppable_key;
} versions[] = {
    {":memory:", "/memory", {"memory.limit_in_bytes"}, "memory.usage_in_bytes", "total_inactive_file "},
    {"0::", "", {"memory.max", "memory.high"}, "memory.current", "inactive_file "},
};

/* Raw system calls, because libc's wrappers are cancellation points and malloc is not. */
static void read_text(const char *path, char text[static TEXT_BYTES]) {
    long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long length = file < 0 ? 0 : syscall(SYS_read, file, text, TEXT_BYTES - 1);
    if (file >= 0)
        syscall(SYS_close, file);
    text[length > 0 ? length : 0] = '\0';
}

/* The number after `key`; 0 if there is none, as in a limit of "max". */
static uint64_t read_number(const char *folder, const char *name, const char *key, char *text) {
    char path[PATH_BYTES];
    if (!name || snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_BYTES)
        return 0;
    read_text(path, text);
    const char *found = strstr(text, key);
    return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

static bool group_is_near_limit(const struct version *version, const char *folder, char *text) {
    for (size_t i = 0; i < ARRAY_COUNT(version->limits); i++) {
        uint64_t near_bytes = read_number(folder, version->limits[i], "", text) / 8 * 7;
        uint64_t used_bytes = near_bytes ? read_number(folder, version->usage, "", text) : 0;
        if (used_bytes && used_bytes >= near_bytes &&
            used_bytes - near_bytes >= read_number(folder, "memory.stat", version->droppable_key, text))
            return true;
    }
    return false;
}

bool cgroup_is_near_limit(const char *membership_path, const char *mount_path) {
    char text[TEXT_BYTES], folder[PATH_BYTES];
    read_text(membership_path, text);
    for (const struct version *version = versions; version < versions + ARRAY_COUNT(versions); version++) {
        const char *group = strstr(text, version->line_marker);
        if (!group)
            continue;
        group += strlen(version->line_marker);
        (void)snprintf(folder, sizeof folder, "%s%s%.*s", mount_path, version->subfolder,
                       (int)strcspn(group, "\n"), group);
        /* Going up also finds a container's own group, which is mounted at the root under another name. */
        const char *root_end = folder + strlen(mount_path) + strlen(version->subfolder);
        while (!group_is_near_limit(version, folder, text)) {
            char *slash = strrchr(folder, '/');
            if (!slash || slash < root_end)
                return false;
            *slash = '\0';
        }
        return true;
    }
    return false;
}
