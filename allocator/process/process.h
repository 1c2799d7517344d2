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

/* For the layers above, which have locks and heaps of their own. Any function may be NULL. */
struct process_hooks {
    /* Runs after stdio's lock is taken and before the process's heap is held, the newest first. */
    void (*before_fork)(void);
    /* These run once the process's heap is released, the oldest first. */
    void (*after_fork_in_parent)(void);
    void (*after_fork_in_child)(void);
    /* Runs with no lock held whenever the process's heap ticks. */
    void (*tick)(uint64_t now_ns);
    const struct process_hooks *next;
};

/* Once for each `hooks`, which must last as long as the process. */
void process_add_hooks(struct process_hooks *hooks);

/* Changes the options that `text` names. False if any was wrong. */
bool process_configure(const char *text);
struct options process_options(void);
