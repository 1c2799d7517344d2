#include "allocator/observe/reader.h"

static const void *open_in_place(struct reader *reader, const void *address, size_t size_bytes) {
    (void)reader, (void)size_bytes;
    return address;
}

static void close_nothing(const void *view) {
    (void)view;
}

struct reader local_reader = {open_in_place, close_nothing, .takes_locks = true};
