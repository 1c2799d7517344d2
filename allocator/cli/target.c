#include "allocator/cli/target.h"

#include "allocator/cli/complain.h"
#include "allocator/observe/stats.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* A list that changes under us is read again. */
enum { TRY_COUNT = 100, RETRY_DELAY_US = 2000 };

static bool copy_from_process(struct remote *remote, void *to, const void *address, size_t size_bytes) {
    struct target *target = (struct target *)remote;
    struct iovec local = {to, size_bytes}, other = {(void *)address, size_bytes};
    ssize_t copied_bytes = process_vm_readv(target->thread_id, &local, 1, &other, 1, 0);
    if (copied_bytes < 0 && errno != EFAULT)
        target->error = errno;
    return copied_bytes == (ssize_t)size_bytes;
}

struct proc_path target_path(const struct target *target, const char *file) {
    struct proc_path path;
    (void)snprintf(path.text, sizeof path.text, "/proc/%d/task/%d/%s", target->pid, target->thread_id, file);
    return path;
}

/* Finds a thread that has memory. */
static bool choose_thread(struct target *target) {
    struct proc_path path;
    (void)snprintf(path.text, sizeof path.text, "/proc/%d/task", target->pid);
    DIR *threads = opendir(path.text);
    if (!threads && errno != ENOENT)
        target->error = errno;
    bool found = false;
    for (struct dirent *entry; threads && !found && (entry = readdir(threads));) {
        target->thread_id = (int)strtol(entry->d_name, NULL, 10);
        target->error = 0;
        copy_from_process(&target->remote, &(char){0}, NULL, 1);
        found = target->thread_id && target->error != ESRCH;
    }
    if (threads)
        closedir(threads);
    return found;
}

static void require_permission(const struct target *target) {
    if (target->error == EPERM || target->error == EACCES)
        quit(EXIT_FAILURE,
             "process %d is not ours to read: that takes the right to trace it, which root has "
             "(CAP_SYS_PTRACE), "
             "and its own user if it is dumpable and kernel.yama.ptrace_scope is 0",
             target->pid);
    if (target->error && target->error != ESRCH)
        quit(EXIT_FAILURE, "cannot read process %d: %s", target->pid, strerror(target->error));
}

/* The program comes before its libraries, here as when symbols are bound. */
static enum beacon_state find_beacon(struct target *target) {
    FILE *maps = fopen(target_path(target, "maps").text, "re");
    if (!maps) {
        target->error = errno;
        return BEACON_ABSENT;
    }
    enum beacon_state state = BEACON_ABSENT;
    char *line = NULL;
    for (size_t capacity = 0; state == BEACON_ABSENT && getline(&line, &capacity, maps) > 0;) {
        char start[17], access[5], offset[17], inode[2];
        /* The start of a private file mapping. Reading a device's memory could have effects. */
        if (sscanf(line, "%16[0-9a-f]-%*s %4s %16s %*s %1s", start, access, offset, inode) == 4 &&
            access[0] == 'r' && access[3] == 'p' && !strtoull(offset, NULL, 16) && inode[0] != '0')
            state = remote_find_beacon(&target->remote, strtoull(start, NULL, 16), &target->beacon);
    }
    free(line);
    (void)fclose(maps);
    return state;
}

static void read_name(struct target *target) {
    FILE *file = fopen(target_path(target, "../../comm").text, "re");
    if (!file)
        return;
    size_t length = fread(target->name, 1, sizeof target->name, file);
    target->name[excess(length, 1)] = '\0'; /* In place of the newline. */
    (void)fclose(file);
}

void target_open(struct target *target, int pid) {
    *target = (struct target){remote_make(copy_from_process), .pid = pid};
    bool is_running = choose_thread(target);
    require_permission(target);
    if (!is_running)
        quit(EXIT_FAILURE, "no program is running as process %d", pid);
    read_name(target);
    enum beacon_state state = find_beacon(target);
    require_permission(target);
    struct quoted name = quoted(target->name, sizeof target->name);
    if (state == BEACON_ABSENT)
        quit(EXIT_FAILURE, "process %d (%s) is not running on buddyheap; start it with `buddyheap run`", pid,
             name.text);
    if (state == BEACON_OTHER_VERSION)
        quit(EXIT_FAILURE,
             "process %d (%s) is on buddyheap %s, and this command is from " BH_VERSION
             "; use the one that came with its library",
             pid, name.text, quoted(target->beacon.version, sizeof target->beacon.version).text);
    if (state == BEACON_OTHER_BUILD)
        quit(EXIT_FAILURE,
             "process %d (%s) is on another build of buddyheap " BH_VERSION
             "; use the command that came with its library",
             pid, name.text);
}

bool target_snapshot(struct target *target, struct snapshot *snapshot, bool with_pages) {
    for (unsigned tried = 0; tried < TRY_COUNT; tried++) {
        if (snapshot_take(snapshot, &target->remote.reader, &target->beacon, with_pages)) {
            stats_add_rss(snapshot->stats, target_path(target, "statm").text);
            return true;
        }
        usleep(RETRY_DELAY_US);
        if (!choose_thread(target))
            return false;
        /* It may have run another program since. */
        target_open(target, target->pid);
    }
    quit(EXIT_FAILURE, "cannot make sense of the heaps of process %d: they are damaged, or change too fast",
         target->pid);
}
