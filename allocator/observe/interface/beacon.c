#include "allocator/observe/interface/beacon.h"

#include "allocator/process/sampling.h"

__attribute__((used)) const struct beacon buddyheap_beacon = {
    BH_VERSION, BEACON_LAYOUT, &process_instance, &registry, &process_profiler, bin_sizes};

/* C cannot initialise anything with the distance between two objects. */
__asm__(".pushsection .note.buddyheap, \"a\", %note\n"
        ".balign 4\n"
        ".long 2f - 1f, 4, 1\n"
        "1: .asciz \"" BEACON_NOTE_NAME "\"\n"
        "2: .balign 4\n"
        ".hidden buddyheap_beacon\n"
        ".long buddyheap_beacon - .\n"
        ".popsection");
