#include "allocator/process/profile_files.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void profile_files_set_prefix(struct profile_files *files, const char *prefix) {
    lock_acquire(&files->lock);
    bool is_relative = *prefix && *prefix != '/' && getcwd(files->prefix, sizeof files->prefix / 2);
    size_t length = is_relative ? strlen(files->prefix) : 0;
    (void)snprintf(files->prefix + length, sizeof files->prefix - length, "%s%s", is_relative ? "/" : "",
                   prefix);
    files->has_warned = false;
    lock_release(&files->lock);
}

static bool replace_file(struct profile_files *files, const struct profiler *profiler,
                         enum bh_profile_time time) {
    (void)snprintf(files->path, sizeof files->path, "%s.%d.%s", files->prefix, getpid(),
                   time == BH_PROFILE_PEAK ? "peak.heap" : "heap");
    (void)snprintf(files->draft_path, sizeof files->draft_path, "%s.tmp", files->path);
    /* It shows the address space's layout, so it is private, and it follows no link that was left in its way.
     */
    unlink(files->draft_path);
    int fd = open(files->draft_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    struct output output = output_to_fd(fd, files->buffer, sizeof files->buffer);
    format_profile(&output, &local_reader, profiler, time, OWN_MAPS_PATH);
    bool is_written = output_finish(&output) == 0;
    if (close(fd) == 0 && is_written && rename(files->draft_path, files->path) == 0)
        return true;
    int error = errno;
    unlink(files->draft_path);
    errno = error;
    return false;
}

/* strerror() may allocate, to translate. */
static const char *reason_for(int error) {
    if (error == ENOENT || error == ENOTDIR)
        return "no such directory";
    if (error == EACCES || error == EPERM || error == EROFS)
        return "not allowed";
    return error == ENOSPC || error == EDQUOT ? "no space" : "failed";
}

static void warn(struct profile_files *files, int error) {
    struct output line = output_to_memory(files->buffer, sizeof files->buffer);
    output_text(&line, "buddyheap: cannot write \"");
    output_quoted(&line, files->path, KIB, QUOTE_TERMINAL);
    output_printf(&line, "\": %s (errno %d); see the option profile_prefix\n", reason_for(error), error);
    output_finish(&line);
    files->lock.os->warn(files->lock.os, files->buffer);
    files->has_warned = true;
}

void profile_files_write(struct profile_files *files, const struct profiler *profiler,
                         enum bh_profile_time time) {
    int saved_errno = errno, cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    lock_acquire(&files->lock);
    if (*files->prefix && !replace_file(files, profiler, time) && !files->has_warned)
        warn(files, errno);
    lock_release(&files->lock);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}
