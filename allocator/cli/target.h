/* A running process, read with process_vm_readv(): it is not stopped, and the kernel decides who may look.
 * Whatever goes wrong here ends the command, with a message that says why. */
#pragma once

#include "allocator/cli/remote.h"
#include "allocator/cli/snapshot.h"

struct target {
    struct remote remote;
    int pid;
    int thread_id; /* One that was alive just now: the first thread's id is of no use once it has ended. */
    int error;     /* The last failure that was not a bad address. */
    char name[16];
    struct beacon beacon;
};

struct proc_path {
    char text[64];
};

struct proc_path target_path(const struct target *target, const char *file);

void target_open(struct target *target, int pid);
/* With the RSS. False if the process has ended. */
bool target_snapshot(struct target *target, struct snapshot *snapshot, bool with_pages);
