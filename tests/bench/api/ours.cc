/* buddyheap's pieces, as subjects. See patterns.h. */
#include "tests/bench/api/patterns.h"

#include <buddyheap.hpp>
#include <utility>

namespace {

template <class Source, bool shared> struct with_source : subject {
    static constexpr bool is_shared = shared;
    Source *source;
    explicit with_source(Source *source) : source(source) {
        if (!source)
            abort();
    }
    template <class T> bh::allocator<T, Source> allocator() const {
        return source;
    }
};

bh_pool_options pool_options(size_t size_bytes, size_t count, bool is_shared) {
    bh_pool_options options{};
    options.size_bytes = size_bytes;
    options.count = count;
    options.single_threaded = !is_shared;
    return options;
}

template <bool shared, bool counted> struct with_pool : with_source<bh_pool, shared> {
    static bh_pool *create(const work &work) {
        size_t count =
            counted ? std::max(work.count * (work.thread_count + 1), (8 << 20) / work.high_bytes) : 0;
        bh_pool_options options = pool_options(work.high_bytes, count, shared);
        options.thread_count = work.thread_count;
        return bh_pool_create(nullptr, &options);
    }
    explicit with_pool(const work &work) : with_source<bh_pool, shared>(create(work)) {}
    ALWAYS_INLINE void *take(size_t) const {
        return bh_pool_alloc(this->source);
    }
    ALWAYS_INLINE void give(void *block, size_t) const {
        bh_pool_free(this->source, block);
    }
};

struct with_set : with_source<bh_pool_set, true> {
    static bh_pool_set *create(const work &work) {
        bh_pool_options pools[4];
        for (size_t i = 0; i < 4; i++)
            pools[i] = pool_options(work.high_bytes >> i, 0, true);
        return bh_pool_set_create(nullptr, pools, 4);
    }
    explicit with_set(const work &work) : with_source(create(work)) {}
    ALWAYS_INLINE void *take(size_t size_bytes) const {
        return bh_pool_set_alloc(source, size_bytes);
    }
    ALWAYS_INLINE void give(void *block, size_t) const {
        bh_pool_set_free(source, block);
    }
};

bh_sgi *create_sgi(bool is_shared) {
    bh_sgi_options options{!is_shared, false};
    return bh_sgi_create(nullptr, &options);
}

template <bool shared> struct with_sgi : with_source<bh_sgi, shared> {
    explicit with_sgi(const work &) : with_source<bh_sgi, shared>(create_sgi(shared)) {}
    ALWAYS_INLINE void *take(size_t size_bytes) const {
        return bh_sgi_alloc(this->source, size_bytes);
    }
    ALWAYS_INLINE void give(void *block, size_t size_bytes) const {
        bh_sgi_free(this->source, block, size_bytes);
    }
};

struct with_sgi_resource : with_resource {
    explicit with_sgi_resource(const work &) : with_resource(new bh::resource(create_sgi(true))) {}
};

struct with_region : with_source<bh_region, false> {
    static constexpr bool resets = true, can_end = true;
    explicit with_region(const work &) : with_source(bh_region_create(nullptr, nullptr)) {}
    ALWAYS_INLINE void *take(size_t size_bytes) const {
        return bh_region_alloc(source, size_bytes);
    }
    void reset() const {
        bh_region_reset(source);
    }
    void end() const {
        bh_region_destroy(source);
    }
};

template <bh_fit fit, bool shared> struct with_heap : with_source<bh_heap, shared> {
    static constexpr bool can_end = true;
    static constexpr size_t memory_bytes = size_t{64} << 20;
    static bh_heap *create(void *memory) {
        bh_heap_options options{};
        options.fit = fit;
        options.single_threaded = !shared;
        options.memory = memory;
        options.memory_bytes = memory ? memory_bytes : 0;
        return bh_heap_create(&options);
    }
    void *memory;
    explicit with_heap(const work &, void *memory = nullptr)
        : with_source<bh_heap, shared>(create(memory)), memory(memory) {}
    ALWAYS_INLINE void *take(size_t size_bytes) const {
        return bh_heap_malloc(this->source, size_bytes);
    }
    ALWAYS_INLINE void give(void *block, size_t) const {
        bh_heap_free(this->source, block);
    }
    void end() const {
        bh_heap_destroy(this->source);
    }
};

/* The memory of a heap that has ended serves the next. */
struct with_heap_in_memory : with_heap<BH_FIT_BEST, false> {
    static inline thread_local void *spare;
    explicit with_heap_in_memory(const work &work)
        : with_heap(work, spare ? std::exchange(spare, nullptr) : used(malloc(memory_bytes))) {}
    void end() const {
        with_heap::end();
        spare = memory;
    }
};

using with_plain_heap = with_heap<BH_FIT_BEST, true>;

struct with_pages : with_plain_heap {
    using with_plain_heap::with_heap;
    ALWAYS_INLINE void *take(size_t size_bytes) const {
        return bh_pages_alloc(source, order_of(size_bytes));
    }
    ALWAYS_INLINE void give(void *pages, size_t size_bytes) const {
        bh_pages_free(source, pages, order_of(size_bytes));
    }
};

struct with_batches : with_plain_heap {
    static constexpr bool takes_batches = true;
    using with_plain_heap::with_heap;
    void take_batch(void **blocks, size_t size_bytes, size_t count) const {
        if (bh_heap_malloc_batch(source, size_bytes, blocks, count) != count)
            abort();
    }
    void give_batch(void **blocks, size_t count) const {
        bh_heap_free_batch(source, blocks, count);
    }
};

void read_stats() {
    bh_stats stats;
    bh_stats_read(nullptr, &stats);
}

} // namespace

int main(int argc, char **argv) {
    return run_subject({{"pool", time_both<with_pool<true, false>>},
                        {"private-pool", time_blocks<with_pool<false, false>>},
                        {"counted-pool", time_blocks<with_pool<true, true>>},
                        {"set", time_blocks<with_set>},
                        {"sgi", time_both<with_sgi<true>>},
                        {"private-sgi", time_blocks<with_sgi<false>>},
                        {"sgi-resource", time_containers<with_sgi_resource>},
                        {"region", time_blocks<with_region>},
                        {"heap", time_both<with_plain_heap>},
                        {"first-fit", time_blocks<with_heap<BH_FIT_FIRST, true>>},
                        {"worst-fit", time_blocks<with_heap<BH_FIT_WORST, true>>},
                        {"private-heap", time_blocks<with_heap<BH_FIT_BEST, false>>},
                        {"in-memory", time_blocks<with_heap_in_memory>},
                        {"pages", time_blocks<with_pages>},
                        {"batches", time_blocks<with_batches>},
                        {"stats", time_reading<read_stats>}},
                       argc, argv);
}
