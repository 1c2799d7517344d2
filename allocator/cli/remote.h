/* A reader of memory that is not ours. Each view is a private copy, so it cannot change while it is checked.
 */
#pragma once

#include "allocator/observe/interface/beacon.h"
#include "allocator/observe/reader.h"

struct remote {
    struct reader reader;
    /* Copies all of it, or gives false. */
    bool (*copy)(struct remote *remote, void *to, const void *address, size_t size_bytes);
};

struct remote remote_make(bool (*copy)(struct remote *remote, void *to, const void *address,
                                       size_t size_bytes));

enum beacon_state { BEACON_ABSENT, BEACON_OTHER_VERSION, BEACON_OTHER_BUILD, BEACON_FOUND };

/* Looks in the notes of the ELF object whose header is loaded at `address`. Unless the beacon is absent, its
 * version is filled in. */
enum beacon_state remote_find_beacon(struct remote *remote, uintptr_t address, struct beacon *beacon);
