/* The process's own instance, and its life: start-up, threads that come and go, fork and exit. */
#pragma once

#include "allocator/process/options.h"
#include "allocator/request.h"

extern struct instance process_instance;

/* Never NULL: until a thread has a cache, and after it has given it up, this is one whose gates stay closed.
 */
extern _Thread_local struct cache *thread_cache __attribute__((tls_model("initial-exec")));

/* Sets the instance up on first use, and gives the calling thread a cache if it can have one.
 * `instance` is NULL if there is no address space even for that. */
struct caller process_caller(const char *call, const void *site);

/* Changes the options that `text` names. False if any was wrong. */
bool process_configure(const char *text);
struct options process_options(void);
