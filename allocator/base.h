/* Units, arithmetic and compiler attributes that every layer uses. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define MILLISECOND_NS ((uint64_t)1000000)

/* What a search for a position gives when there is none. */
#define NOT_FOUND SIZE_MAX

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define EXPORT __attribute__((visibility("default")))
/* A function that starts a cache line is fetched in the fewest steps. */
#define HOT __attribute__((aligned(64)))
#define ARRAY_COUNT(array) (sizeof(array) / sizeof *(array))

#ifdef __clang__
#define THREAD_SAFETY(attribute) __attribute__((attribute))
#else
#define THREAD_SAFETY(attribute)
#endif

/* For atomics that order nothing: values with one writer at a time that others may glance at. */
#define PEEK(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define POKE(variable, value) atomic_store_explicit(&(variable), value, memory_order_relaxed)
#define BUMP(variable, amount) POKE(variable, PEEK(variable) + (amount))

/* An acquire load of an atomic of plain type `type`, for a fast path that branches on it at once. On x86
 * every load acquires, and a compiler merges a plain one into the comparison, as it will not an atomic one.
 * So the caller keeps the compiler in order, with an atomic_signal_fence() before it and after the branch. */
#if defined(__x86_64__) && defined(NDEBUG)
#define ACQUIRE(type, variable) (*(type const *)&(variable))
#else
#define ACQUIRE(type, variable) atomic_load_explicit(&(variable), memory_order_acquire)
#endif

INLINE size_t min_size(size_t a, size_t b) {
    return a < b ? a : b;
}

INLINE size_t max_size(size_t a, size_t b) {
    return a > b ? a : b;
}

/* a - b, or 0 where that would be negative. */
INLINE size_t excess(size_t a, size_t b) {
    return a > b ? a - b : 0;
}

INLINE bool is_power_of_two(size_t value) {
    return value && !(value & (value - 1));
}

/* `unit` is a power of two. */
INLINE size_t round_down(size_t value, size_t unit) {
    return value & ~(unit - 1);
}

INLINE size_t round_up(size_t value, size_t unit) {
    return round_down(value + unit - 1, unit);
}

/* These three need a value other than 0. */
INLINE unsigned lowest_bit(uint64_t value) {
    return (unsigned)__builtin_ctzll(value);
}

INLINE unsigned floor_log2(uint64_t value) {
    return 63 - (unsigned)__builtin_clzll(value);
}

INLINE unsigned ceil_log2(uint64_t value) {
    return value == 1 ? 0 : floor_log2(value - 1) + 1;
}

INLINE uint64_t bit_of(size_t position) {
    return (uint64_t)1 << (position % 64);
}

/* Cuts tables from one piece of memory, one after another. */
struct carver {
    uintptr_t next;
};

INLINE void *carve(struct carver *carver, size_t size_bytes, size_t alignment) {
    uintptr_t start = round_up(carver->next, alignment);
    carver->next = start + size_bytes;
    return (void *)start;
}
