#include "allocator/mistake.h"

#include <stdio.h>

static const char *const names[] = {
    [MISTAKE_DOUBLE_FREE] = "double free",           [MISTAKE_USE_AFTER_FREE] = "use after free",
    [MISTAKE_INTERIOR_POINTER] = "interior pointer", [MISTAKE_FOREIGN_POINTER] = "foreign pointer",
    [MISTAKE_WRITE_AFTER_FREE] = "write after free", [MISTAKE_WRONG_SIZE] = "wrong size",
    [MISTAKE_WRONG_OWNER] = "wrong heap or pool",
};

void mistake_report(struct os *os, enum mistake mistake, const char *call, const void *address,
                    size_t block_bytes) {
    char size[48] = "", line[192];
    if (block_bytes)
        (void)snprintf(size, sizeof size, ", a %zu-byte block", block_bytes);
    (void)snprintf(line, sizeof line, "buddyheap: %s in %s(%p)%s\n", names[mistake], call, address, size);
    os->die(os, line);
    __builtin_trap();
}
