/* The build that measures coverage has no ASan. These lead it down the same paths, and yield to ASan's own.
 */
#include "allocator/base.h"

EXPORT void poison(const void *start, size_t size_bytes) __asm__("__asan_poison_memory_region")
    __attribute__((weak));
EXPORT void unpoison(const void *start, size_t size_bytes) __asm__("__asan_unpoison_memory_region")
    __attribute__((weak, alias("__asan_poison_memory_region")));

void poison(const void *start, size_t size_bytes) {
    (void)start, (void)size_bytes;
}
