#include "allocator/api/debugger.h"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#define VALGRIND(request, ...) VALGRIND_##request(__VA_ARGS__)
#define HAS_VALGRIND_HEADERS true
#else
#define VALGRIND(request, ...) ignore(__VA_ARGS__)
#define HAS_VALGRIND_HEADERS false

static int ignore(const void *first, ...) {
    (void)first;
    return 0;
}
#endif

#define SANITIZER_CALL(name, symbol)                                                                         \
    extern void name(const void *start, size_t size_bytes) __asm__(symbol) EXPORT __attribute__((weak))

SANITIZER_CALL(asan_poison, "__asan_poison_memory_region");
SANITIZER_CALL(asan_unpoison, "__asan_unpoison_memory_region");
SANITIZER_CALL(lsan_add_roots, "__lsan_register_root_region");
SANITIZER_CALL(lsan_remove_roots, "__lsan_unregister_root_region");

bool debugger_is_present(void) {
    /* Of Valgrind's tools only memcheck answers this, so profiles show the real paths. */
    char probe = 0, validity = 0;
    return asan_poison || (HAS_VALGRIND_HEADERS && VALGRIND(GET_VBITS, &probe, &validity, 1) == 1);
}

void debugger_forbid(const void *start, size_t size_bytes) {
    if (asan_poison)
        asan_poison(start, size_bytes);
    (void)VALGRIND(MAKE_MEM_NOACCESS, start, size_bytes);
}

void debugger_allow(const void *start, size_t size_bytes) {
    if (asan_unpoison)
        asan_unpoison(start, size_bytes);
    (void)VALGRIND(MAKE_MEM_UNDEFINED, start, size_bytes);
}

void debugger_reveal(const void *start, size_t size_bytes) {
    if (asan_unpoison)
        asan_unpoison(start, size_bytes);
    (void)VALGRIND(MAKE_MEM_DEFINED, start, size_bytes);
}

void debugger_add_mapping(const void *start, size_t size_bytes) {
    if (lsan_add_roots)
        lsan_add_roots(start, size_bytes);
}

void debugger_forget_mapping(const void *start, size_t size_bytes) {
    if (lsan_remove_roots)
        lsan_remove_roots(start, size_bytes);
    if (asan_unpoison)
        asan_unpoison(start, size_bytes);
}

void debugger_add_block(const void *block, size_t size_bytes) {
    VALGRIND(MALLOCLIKE_BLOCK, block, size_bytes, 0, false);
}

void debugger_forget_block(const void *block) {
    VALGRIND(FREELIKE_BLOCK, block, 0);
}
