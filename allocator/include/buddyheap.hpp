/* buddyheap for C++11 and later: a standard allocator, and from C++17 a std::pmr::memory_resource, over a
 * bh_heap, bh_sgi, bh_pool, bh_pool_set or bh_region. Neither owns its source, which must outlive it.
 *
 * What a pool cannot give, being too large or too strictly aligned, comes from the pool's heap. A failure
 * throws std::bad_alloc, or aborts where exceptions are off.
 */
#ifndef BUDDYHEAP_HPP
#define BUDDYHEAP_HPP

#include <buddyheap.h>
#include <buddyheap/pools.h>
#include <buddyheap/regions.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <type_traits>

#if __cplusplus >= 201703L
#include <memory_resource>
#endif

namespace bh {
namespace detail {

constexpr std::size_t plain_alignment = 16;

template <class Error> [[noreturn]] void fail() {
#ifdef __cpp_exceptions
    throw Error();
#else
    std::abort();
#endif
}

BH_INLINE void *take(bh_heap *heap, std::size_t size_bytes, std::size_t alignment) {
    return alignment <= plain_alignment ? bh_heap_malloc(heap, size_bytes)
                                        : bh_heap_aligned_alloc(heap, alignment, size_bytes);
}

BH_INLINE void give(bh_heap *heap, void *block, std::size_t size_bytes, std::size_t alignment) {
    if (alignment <= plain_alignment)
        bh_heap_free_sized(heap, block, size_bytes);
    else
        bh_heap_free(heap, block);
}

/* The sizes that are aligned to 16 are the multiples of 16. */
BH_INLINE std::size_t sgi_bytes(std::size_t size_bytes, std::size_t alignment) {
    return alignment < plain_alignment || size_bytes > BH_SGI_MAX_BYTES ? size_bytes
           : size_bytes == 0                                            ? alignment
                             : ((size_bytes - 1) | (alignment - 1)) + 1;
}

BH_INLINE void *take(bh_sgi *pool, std::size_t size_bytes, std::size_t alignment) {
    return alignment <= plain_alignment ? bh_sgi_alloc(pool, sgi_bytes(size_bytes, alignment))
                                        : take(bh_pool_head_of(pool)->heap, size_bytes, alignment);
}

BH_INLINE void give(bh_sgi *pool, void *block, std::size_t size_bytes, std::size_t alignment) {
    if (alignment <= plain_alignment)
        bh_sgi_free(pool, block, sgi_bytes(size_bytes, alignment));
    else
        give(bh_pool_head_of(pool)->heap, block, size_bytes, alignment);
}

BH_INLINE bool suits(const void *pool, std::size_t size_bytes, std::size_t alignment) {
    const bh_pool_head *head = bh_pool_head_of(pool);
    return BH_LIKELY(size_bytes <= head->largest_bytes &&
                     (alignment <= 8 || alignment <= head->least_alignment));
}

BH_INLINE void *take_suited(bh_pool *pool, std::size_t) {
    return bh_pool_alloc(pool);
}

BH_INLINE void *take_suited(bh_pool_set *set, std::size_t size_bytes) {
    return bh_pool_set_alloc(set, size_bytes);
}

BH_INLINE void give_suited(bh_pool *pool, void *block) {
    bh_pool_free(pool, block);
}

BH_INLINE void give_suited(bh_pool_set *set, void *block) {
    bh_pool_set_free(set, block);
}

template <class Pool> BH_INLINE void *take(Pool *pool, std::size_t size_bytes, std::size_t alignment) {
    return suits(pool, size_bytes, alignment) ? take_suited(pool, size_bytes)
                                              : take(bh_pool_head_of(pool)->heap, size_bytes, alignment);
}

template <class Pool>
BH_INLINE void give(Pool *pool, void *block, std::size_t size_bytes, std::size_t alignment) {
    if (suits(pool, size_bytes, alignment))
        give_suited(pool, block);
    else
        give(bh_pool_head_of(pool)->heap, block, size_bytes, alignment);
}

BH_INLINE void *take(bh_region *region, std::size_t size_bytes, std::size_t alignment) {
    return alignment <= plain_alignment ? bh_region_alloc(region, size_bytes)
                                        : bh_region_aligned_alloc(region, alignment, size_bytes);
}

BH_INLINE void give(bh_region *, void *, std::size_t, std::size_t) {}

BH_INLINE void *or_throw(void *block) {
    if (!BH_LIKELY(block))
        fail<std::bad_alloc>();
    return block;
}

} // namespace detail

/* It goes with a container that is moved or swapped, and stays with one that is assigned a copy. */
template <class T, class Source = bh_heap> class allocator {
  public:
    using value_type = T;
    using propagate_on_container_move_assignment = std::true_type;
    using propagate_on_container_swap = std::true_type;

    /* Over the process's heap. */
    template <class Same = Source, class = typename std::enable_if<std::is_same<Same, bh_heap>::value>::type>
    allocator() noexcept : source_(nullptr) {}
    allocator(Source *source) noexcept : source_(source) {}
    template <class Other>
    allocator(const allocator<Other, Source> &other) noexcept : source_(other.source()) {}

    Source *source() const noexcept {
        return source_;
    }

    T *allocate(std::size_t count) {
        if (count > PTRDIFF_MAX / sizeof(T))
            detail::fail<std::bad_array_new_length>();
        return static_cast<T *>(detail::or_throw(detail::take(source_, count * sizeof(T), alignof(T))));
    }

    void deallocate(T *block, std::size_t count) noexcept {
        detail::give(source_, const_cast<typename std::remove_cv<T>::type *>(block), count * sizeof(T),
                     alignof(T));
    }

  private:
    Source *source_;
};

template <class T, class Other, class Source>
bool operator==(const allocator<T, Source> &a, const allocator<Other, Source> &b) noexcept {
    return a.source() == b.source();
}

template <class T, class Other, class Source>
bool operator!=(const allocator<T, Source> &a, const allocator<Other, Source> &b) noexcept {
    return !(a == b);
}

#if __cplusplus >= 201703L
/* Like the standard's pool resources, it is equal only to itself. */
template <class Source = bh_heap> class resource final : public std::pmr::memory_resource {
  public:
    explicit resource(Source *source) noexcept : source_(source) {}

    Source *source() const noexcept {
        return source_;
    }

  private:
    void *do_allocate(std::size_t size_bytes, std::size_t alignment) override {
        return detail::or_throw(detail::take(source_, size_bytes, alignment));
    }

    void do_deallocate(void *block, std::size_t size_bytes, std::size_t alignment) override {
        detail::give(source_, block, size_bytes, alignment);
    }

    bool do_is_equal(const std::pmr::memory_resource &other) const noexcept override {
        return this == &other;
    }

    Source *source_;
};
#endif

} // namespace bh
#endif
