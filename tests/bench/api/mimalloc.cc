/* mimalloc's own calls, as subjects, for whichever version is linked. See patterns.h. */
#include "tests/bench/api/patterns.h"

#include <mimalloc.h>

namespace {

/* One for each thread: mimalloc 2 allows no other way. */
struct with_heap : subject {
    static constexpr bool is_shared = false, can_end = true;
    mi_heap_t *heap = mi_heap_new();
    explicit with_heap(const work &) {}
    ALWAYS_INLINE void *take(size_t size_bytes) const {
        return mi_heap_malloc(heap, size_bytes);
    }
    ALWAYS_INLINE void give(void *block, size_t) const {
        mi_free(block);
    }
    void end() const {
        mi_heap_destroy(heap);
    }
};

struct with_mi_malloc : subject {
    explicit with_mi_malloc(const work &) {}
    ALWAYS_INLINE void *take(size_t size_bytes) const {
        return mi_malloc(size_bytes);
    }
    ALWAYS_INLINE void give(void *block, size_t) const {
        mi_free(block);
    }
    template <class T> mi_stl_allocator<T> allocator() const {
        return {};
    }
};

struct with_mi_aligned : with_mi_malloc {
    using with_mi_malloc::with_mi_malloc;
    ALWAYS_INLINE void *take(size_t size_bytes) const {
        size_t run_bytes = size_t{4096} << order_of(size_bytes);
        return mi_malloc_aligned(run_bytes, run_bytes);
    }
};

} // namespace

int main(int argc, char **argv) {
    return run_subject({{"heap", time_blocks<with_heap>},
                        {"malloc", time_both<with_mi_malloc>},
                        {"aligned_alloc", time_blocks<with_mi_aligned>}},
                       argc, argv);
}
