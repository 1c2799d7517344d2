/* Looks at the allocator's structs, in this process or in a copy from another.
 *
 * Code that goes through a reader follows no pointer itself, and checks each count and index that it finds:
 * another process may be changing them, or may be lying.
 */
#pragma once

#include "allocator/lock.h"

struct reader {
    /* Gives the bytes at `address`, aligned for any of our structs, or NULL if they cannot be read. */
    const void *(*open)(struct reader *reader, const void *address, size_t size_bytes);
    /* Accepts NULL. */
    void (*close)(const void *view);
    /* Only this process's locks can be taken. */
    bool takes_locks;
};

/* Gives the addresses themselves, so it copies nothing and never fails. */
extern struct reader local_reader;

struct view {
    struct reader *reader;
    const void *bytes;
};

INLINE void view_close(const struct view *view) {
    view->reader->close(view->bytes);
}

/* Declares `name`, which points to a readable form of address[0 .. count) until its scope ends, or is NULL.
 */
#define VIEW_ARRAY(reader, name, address, count)                                                             \
    __attribute__((cleanup(view_close)))                                                                     \
    const struct view name##_view = {reader, (reader)->open(reader, address, (count) * sizeof *(address))};  \
    const __typeof__(*(address)) *const name = name##_view.bytes

#define VIEW(reader, name, address) VIEW_ARRAY(reader, name, address, 1)

/* `lock` is a member of a view. */
INLINE void reader_lock(const struct reader *reader, const struct lock *lock) UNCHECKED_LOCKING {
    if (reader->takes_locks)
        lock_acquire((struct lock *)lock);
}

INLINE void reader_unlock(const struct reader *reader, const struct lock *lock) UNCHECKED_LOCKING {
    if (reader->takes_locks)
        lock_release((struct lock *)lock);
}
