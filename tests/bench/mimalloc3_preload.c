/* conda-forge's mimalloc 3 exports only mi_ names. This library lets unmodified programs run on it, at the
 * cost of one indirect jump per call. */
#include <stddef.h>

#define FORWARD(type, name, target, parameters, arguments)                                                   \
    type target parameters;                                                                                  \
    type name parameters {                                                                                   \
        return target arguments;                                                                             \
    }

// clang-format off
FORWARD(void *, malloc, mi_malloc, (size_t size), (size))
FORWARD(void *, calloc, mi_calloc, (size_t count, size_t size), (count, size))
FORWARD(void *, realloc, mi_realloc, (void *block, size_t size), (block, size))
FORWARD(void, free, mi_free, (void *block), (block))
FORWARD(void *, memalign, mi_memalign, (size_t alignment, size_t size), (alignment, size))
FORWARD(void *, aligned_alloc, mi_aligned_alloc, (size_t alignment, size_t size), (alignment, size))
FORWARD(int, posix_memalign, mi_posix_memalign, (void **out, size_t alignment, size_t size), (out, alignment, size))
FORWARD(size_t, malloc_usable_size, mi_usable_size, (void *block), (block))

/* operator new and operator delete, plain and sized, which mimalloc's own preload library also replaces. */
FORWARD(void *, _Znwm, mi_new, (size_t size), (size))
FORWARD(void, _ZdlPvm, mi_free_size, (void *block, size_t size), (block, size))
void _ZdlPv(void *block) { mi_free(block); }
// clang-format on
