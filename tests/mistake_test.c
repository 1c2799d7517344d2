#include "allocator/mistake.h"

#include "allocator/os_linux.h"
#include "tests/layer_test.h"

struct report {
    enum mistake mistake;
    size_t block_bytes;
    const char *line;
};

static void report_it(void *argument) {
    const struct report *report = argument;
    struct os os;
    os_linux_init(&os);
    mistake_report(&os, report->mistake, "free", (void *)0xabc0, report->block_bytes);
}

TEST(each_mistake_aborts_with_its_own_line) {
    static struct report reports[] = {
        {MISTAKE_DOUBLE_FREE, 48, "buddyheap: double free in free(0xabc0), a 48-byte block\n"},
        {MISTAKE_USE_AFTER_FREE, 0, "buddyheap: use after free in free(0xabc0)\n"},
        {MISTAKE_INTERIOR_POINTER, 0, "buddyheap: interior pointer in free(0xabc0)\n"},
        {MISTAKE_FOREIGN_POINTER, 0, "buddyheap: foreign pointer in free(0xabc0)\n"},
        {MISTAKE_WRITE_AFTER_FREE, 0, "buddyheap: write after free in free(0xabc0)\n"},
        {MISTAKE_WRONG_SIZE, SIZE_MAX,
         "buddyheap: wrong size in free(0xabc0), a 18446744073709551615-byte block\n"},
        {MISTAKE_WRONG_OWNER, 0, "buddyheap: wrong heap or pool in free(0xabc0)\n"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(reports); i++)
        CU_ASSERT(aborts_with(report_it, &reports[i], reports[i].line));
}
