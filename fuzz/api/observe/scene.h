/* A made-up process for the command's reader: an ELF image with a beacon, three heaps with blocks of every
 * tier, and a profile, all on the fake os. Its reader sees that memory and no other. */
#pragma once

#include "allocator/cli/remote.h"
#include "fuzz/fake_os.h"

#include <link.h>

enum { SCENE_LISTED_COUNT = 2, SCENE_SAMPLE_COUNT = 300 };

struct scene {
    struct remote remote;
    /* Called with each copy that succeeds, to change it or, by giving false, to fail it. May be NULL. */
    bool (*tamper)(void *copy, size_t size_bytes);

    struct {
        ElfW(Ehdr) header;
        ElfW(Phdr) segments[2];
        ElfW(Nhdr) other_note, note;
        char note_name[12];
        int32_t distance;
        struct beacon beacon;
        uint32_t bin_sizes[BIN_COUNT];
    } image;
    struct instance instance;
    struct registry registry;
    struct bh_heap *listed[SCENE_LISTED_COUNT]; /* The last lives in its caller's memory. */
    struct profiler profiler;
    struct fake_os fake;
};

/* Built on the first call, and the same ever after. */
struct scene *scene_get(void);
