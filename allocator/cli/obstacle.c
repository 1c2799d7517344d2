#include "allocator/cli/obstacle.h"

#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The kernel's own bounds. */
enum { SCRIPT_MAX_DEPTH = 5, FIRST_LINE_BYTES = 256 };

extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

static char *find_in_path(const char *command) {
    if (strchr(command, '/'))
        return strdup(command);
    const char *folders = getenv("PATH");
    for (const char *folder = folders ? folders : "/bin:/usr/bin", *end;; folder = end + 1) {
        char *path;
        struct stat status;
        end = strchrnul(folder, ':');
        if (asprintf(&path, "%.*s%s%s", (int)(end - folder), folder, end > folder ? "/" : "", command) < 0)
            return NULL;
        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return path;
        free(path);
        if (!*end)
            return NULL;
    }
}

/* These put the loader in secure mode. */
static const char *privilege_of(const char *path, const struct stat *status) {
    struct statvfs mount;
    if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ||
        (statvfs(path, &mount) == 0 && mount.f_flag & ST_NOSUID))
        return NULL;
    if (status->st_mode & S_ISUID && status->st_uid != getuid())
        return "is setuid";
    if (status->st_mode & S_ISGID && status->st_mode & S_IXGRP && status->st_gid != getgid())
        return "is setgid";
    return getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0 ? "has file capabilities"
                                                                               : NULL;
}

static const char *linking_of(int fd) {
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    if (pread(fd, &header, sizeof header, 0) != sizeof header || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (header.e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] || header.e_machine != own_header.e_machine)
        return "is for another architecture";
    for (size_t i = 0; i < header.e_phnum; i++)
        if (pread(fd, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) !=
                sizeof segment ||
            segment.p_type == PT_INTERP)
            return NULL;
    return "is statically linked";
}

const char *find_obstacle(const char *command, char **culprit) {
    *culprit = find_in_path(command);
    struct stat status;
    for (unsigned depth = 0;
         depth < SCRIPT_MAX_DEPTH && *culprit && stat(*culprit, &status) == 0 && S_ISREG(status.st_mode);
         depth++) {
        char line[FIRST_LINE_BYTES + 1] = {0};
        /* A program need not be readable. */
        int fd = open(*culprit, O_RDONLY | O_CLOEXEC);
        bool is_script = fd >= 0 && read(fd, line, FIRST_LINE_BYTES) > 2 && strncmp(line, "#!", 2) == 0;
        const char *obstacle = fd >= 0 ? linking_of(fd) : NULL;
        if (fd >= 0)
            close(fd);
        if (!is_script)
            return obstacle ? obstacle : privilege_of(*culprit, &status);
        const char *interpreter = line + 2 + strspn(line + 2, " \t");
        free(*culprit);
        *culprit = strndup(interpreter, strcspn(interpreter, " \t\n"));
    }
    return NULL;
}
