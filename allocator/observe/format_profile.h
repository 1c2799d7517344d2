/* A profile in the text format of gperftools' heap profiler, which every pprof reads. */
#pragma once

#include "allocator/observe/output.h"
#include "allocator/observe/profiler.h"
#include "allocator/observe/reader.h"

#include <buddyheap/stats.h>

/* Unlike /proc/self, this still works once the first thread has ended. */
#define OWN_MAPS_PATH "/proc/thread-self/maps"

/* `maps_path` is the process's /proc/PID/maps, with which pprof finds the symbols. No lock is held while
 * writing. Returns 0; ENODATA, with nothing written, if the profiler has never been on; or EFAULT if it could
 * not be read. */
int format_profile(struct output *output, struct reader *reader, const struct profiler *address,
                   enum bh_profile_time time, const char *maps_path);
