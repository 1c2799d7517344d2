/* The malloc family, in one object file so that a static link never mixes two allocators. */
#include "allocator/process/calls.h"
#include "allocator/process/report.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SITE __builtin_return_address(0)
#define ALIAS(function) __attribute__((alias(#function)))

static void *fail(int error) {
    errno = error;
    return NULL;
}

static NOINLINE void *malloc_from_stock(size_t size_bytes, const void *site) {
    void *block = cache_try_alloc(thread_cache, size_bytes, site);
    return block ? block : call_malloc(size_bytes, site);
}

EXPORT HOT void *malloc(size_t size_bytes) {
    void *block = cache_try_alloc_listed(thread_cache, size_bytes);
    return LIKELY(block) ? block : malloc_from_stock(size_bytes, SITE);
}

EXPORT HOT void free(void *block) {
    if (UNLIKELY(!cache_try_free(thread_cache, block)))
        call_free(block, "free");
}

EXPORT void *calloc(size_t count, size_t each_bytes) {
    size_t size_bytes;
    if (UNLIKELY(__builtin_mul_overflow(count, each_bytes, &size_bytes)))
        size_bytes = SIZE_MAX;
    void *block = cache_try_alloc(thread_cache, size_bytes, SITE);
    return LIKELY(block) ? memset(block, 0, size_bytes) : call_calloc(size_bytes, SITE);
}

INLINE void *reallocate(const char *call, const void *site, void *block, size_t size_bytes) {
    if (!block) {
        block = cache_try_alloc(thread_cache, size_bytes, site);
        return block ? block : call_alloc(size_bytes, site, call, MIN_ALIGNMENT);
    }
    void *unfreed = NULL, *moved = request_try_realloc(thread_cache, block, size_bytes, site, &unfreed);
    if (UNLIKELY(unfreed))
        call_free(unfreed, call);
    if (LIKELY(moved))
        return moved;
    if (UNLIKELY(!size_bytes)) {
        call_free(block, call);
        return NULL;
    }
    return call_realloc(block, size_bytes, site, call);
}

EXPORT void *realloc(void *block, size_t size_bytes) {
    return reallocate("realloc", SITE, block, size_bytes);
}

EXPORT void *reallocarray(void *block, size_t count, size_t each_bytes) {
    size_t size_bytes;
    return reallocate("reallocarray", SITE, block,
                      __builtin_mul_overflow(count, each_bytes, &size_bytes) ? SIZE_MAX : size_bytes);
}

/* In these two, `alignment` is a power of two. */
INLINE void *try_aligned(const void *site, size_t alignment, size_t size_bytes) {
    if (UNLIKELY(size_bytes > BIN_MAX_BYTES || alignment > PAGE_BYTES))
        return NULL;
    return cache_try_alloc_bin(thread_cache, bin_for_aligned(size_bytes, alignment), site);
}

INLINE void *alloc_aligned(const char *call, const void *site, size_t alignment, size_t size_bytes) {
    void *block = try_aligned(site, alignment, size_bytes);
    return LIKELY(block) ? block : call_alloc(size_bytes, site, call, alignment);
}

EXPORT void *aligned_alloc(size_t alignment, size_t size_bytes) {
    return is_power_of_two(alignment) ? alloc_aligned("aligned_alloc", SITE, alignment, size_bytes)
                                      : fail(EINVAL);
}

static NOINLINE int posix_memalign_slowly(void **result, size_t alignment, size_t size_bytes,
                                          const void *site) {
    int saved_errno = errno;
    void *block = call_alloc(size_bytes, site, "posix_memalign", alignment);
    errno = saved_errno;
    if (!block)
        return ENOMEM;
    *result = block;
    return 0;
}

EXPORT int posix_memalign(void **result, size_t alignment, size_t size_bytes) {
    if (UNLIKELY(alignment < sizeof(void *) || !is_power_of_two(alignment)))
        return EINVAL;
    void *block = try_aligned(SITE, alignment, size_bytes);
    if (UNLIKELY(!block))
        return posix_memalign_slowly(result, alignment, size_bytes, SITE);
    *result = block;
    return 0;
}

EXPORT void *memalign(size_t alignment, size_t size_bytes) {
    if (alignment > SIZE_MAX / 2 + 1)
        return fail(EINVAL);
    return alloc_aligned("memalign", SITE, (size_t)1 << ceil_log2(max_size(alignment, 1)), size_bytes);
}

EXPORT void *valloc(size_t size_bytes) {
    return alloc_aligned("valloc", SITE, (size_t)getpagesize(), size_bytes);
}

EXPORT void *pvalloc(size_t size_bytes) {
    size_t page_bytes = (size_t)getpagesize();
    return alloc_aligned("pvalloc", SITE, page_bytes,
                         size_bytes > PTRDIFF_MAX ? size_bytes
                                                  : round_up(max_size(size_bytes, 1), page_bytes));
}

EXPORT void free_sized(void *block, size_t size_bytes) {
    if (UNLIKELY(!cache_try_free_sized(thread_cache, block, size_bytes)))
        call_free_sized(block, size_bytes, 0, "free_sized");
}

EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size_bytes) {
    /* No block has the alignment SIZE_MAX, as none has 0. */
    call_free_sized(block, size_bytes, alignment ? alignment : SIZE_MAX, "free_aligned_sized");
}

EXPORT size_t malloc_usable_size(void *block) {
    size_t bin = cache_find_bin(thread_cache, block);
    if (LIKELY(bin != BIN_NONE && bin != BIN_RUN && !free_block_is_tagged(block, thread_cache->secret)))
        return bin_bytes((unsigned)bin);
    return call_usable_size(block);
}

EXPORT int malloc_trim(size_t pad_bytes) {
    (void)pad_bytes;
    struct caller caller = process_caller("malloc_trim", NULL);
    return caller.instance && instance_trim(caller.instance, caller.cache, caller.call);
}

/* Its parameters tune parts of glibc that have no counterpart here. Programs that check want success. */
EXPORT int mallopt(int parameter, int value) {
    (void)parameter, (void)value;
    return 1;
}

EXPORT struct glibc_mallinfo2 mallinfo2(void) {
    return report_mallinfo2();
}

EXPORT struct glibc_mallinfo mallinfo(void) {
    return report_mallinfo();
}

EXPORT void malloc_stats(void) {
    report_summary();
}

EXPORT int malloc_info(int options, FILE *stream) {
    if (options == 0)
        return report_xml(stream);
    errno = EINVAL;
    return -1;
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's own names for these.
EXPORT void cfree(void *block) ALIAS(free);
EXPORT void *__libc_malloc(size_t size_bytes) ALIAS(malloc);
EXPORT void __libc_free(void *block) ALIAS(free);
EXPORT void *__libc_calloc(size_t count, size_t each_bytes) ALIAS(calloc);
EXPORT void *__libc_realloc(void *block, size_t size_bytes) ALIAS(realloc);
EXPORT void *__libc_reallocarray(void *block, size_t count, size_t each_bytes) ALIAS(reallocarray);
EXPORT void *__libc_memalign(size_t alignment, size_t size_bytes) ALIAS(memalign);
EXPORT void *__libc_valloc(size_t size_bytes) ALIAS(valloc);
EXPORT void *__libc_pvalloc(size_t size_bytes) ALIAS(pvalloc);
EXPORT int __libc_mallopt(int parameter, int value) ALIAS(mallopt);
EXPORT struct glibc_mallinfo __libc_mallinfo(void) ALIAS(mallinfo);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
