#include "allocator/cli/remote.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>

enum { SEGMENT_MAX_COUNT = 256 };

#define NOTES_MAX_BYTES MIB

static const void *open_copy(struct reader *reader, const void *address, size_t size_bytes) {
    struct remote *remote = (struct remote *)reader;
    void *copy;
    if (posix_memalign(&copy, _Alignof(struct depot), size_bytes) != 0)
        return NULL;
    if (remote->copy(remote, copy, address, size_bytes))
        return copy;
    free(copy);
    return NULL;
}

static void close_copy(const void *view) {
    free((void *)view);
}

struct remote remote_make(bool (*copy)(struct remote *remote, void *to, const void *address,
                                       size_t size_bytes)) {
    return (struct remote){{open_copy, close_copy, .takes_locks = false}, copy};
}

struct beacon_note {
    ElfW(Nhdr) header;
    char name[(sizeof BEACON_NOTE_NAME + 3) / 4 * 4];
    int32_t distance;
};

/* The beacon's address, or 0. */
static uintptr_t search_notes(struct reader *reader, uintptr_t address, size_t size_bytes, size_t alignment) {
    VIEW_ARRAY(reader, notes, (const char *)address, size_bytes);
    struct beacon_note note;
    for (size_t offset = 0; notes && offset + sizeof note <= size_bytes;) {
        memcpy(&note, notes + offset, sizeof note);
        if (note.header.n_namesz == sizeof BEACON_NOTE_NAME && note.header.n_descsz == sizeof note.distance &&
            memcmp(note.name, BEACON_NOTE_NAME, sizeof BEACON_NOTE_NAME) == 0)
            return address + offset + offsetof(struct beacon_note, distance) +
                   (uintptr_t)(intptr_t)note.distance;
        offset = round_up(offset + sizeof note.header + note.header.n_namesz, alignment);
        offset = round_up(offset + note.header.n_descsz, alignment);
    }
    return 0;
}

static uintptr_t search_object(struct reader *reader, uintptr_t address) {
    VIEW(reader, header, (const ElfW(Ehdr) *)address);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_phnum > SEGMENT_MAX_COUNT)
        return 0;
    VIEW_ARRAY(reader, segments, (const ElfW(Phdr) *)(address + header->e_phoff), header->e_phnum);
    uintptr_t bias = address, found = 0;
    for (size_t i = 0; segments && i < header->e_phnum; i++)
        if (segments[i].p_type == PT_LOAD && segments[i].p_offset == 0)
            bias = address - segments[i].p_vaddr;
    for (size_t i = 0; segments && i < header->e_phnum && !found; i++)
        if (segments[i].p_type == PT_NOTE && segments[i].p_filesz <= NOTES_MAX_BYTES)
            found = search_notes(reader, bias + segments[i].p_vaddr, segments[i].p_filesz,
                                 segments[i].p_align == 8 ? 8 : 4);
    return found;
}

enum beacon_state remote_find_beacon(struct remote *remote, uintptr_t address, struct beacon *beacon) {
    const void *found = (const void *)search_object(&remote->reader, address);
    if (!found || !remote->copy(remote, beacon->version, found, sizeof beacon->version))
        return BEACON_ABSENT;
    if (strncmp(beacon->version, BH_VERSION, sizeof beacon->version) != 0)
        return BEACON_OTHER_VERSION;
    uint32_t sizes[BIN_COUNT];
    bool is_same = remote->copy(remote, beacon, found, sizeof *beacon) && beacon->layout == BEACON_LAYOUT &&
                   remote->copy(remote, sizes, beacon->bin_sizes, sizeof sizes) &&
                   memcmp(sizes, bin_sizes, sizeof sizes) == 0;
    return is_same ? BEACON_FOUND : BEACON_OTHER_BUILD;
}
