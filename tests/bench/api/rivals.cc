/* Other libraries' pools and regions, as subjects. They run on glibc's malloc. See patterns.h. */
#include "tests/bench/api/patterns.h"

#include <apr-1.0/apr_pools.h>
#include <ext/pool_allocator.h>
#include <obstack.h>

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

namespace {

template <class Resource, bool shared> struct with_pmr_pool : with_resource {
    static constexpr bool is_shared = shared;
    /* Told the largest size, so that it pools every block. */
    explicit with_pmr_pool(const work &work) : with_resource(new Resource({0, 2 * work.high_bytes})) {}
};

struct with_pool_alloc : subject {
    explicit with_pool_alloc(const work &) {}
    template <class T> __gnu_cxx::__pool_alloc<T> allocator() const {
        return {};
    }
    ALWAYS_INLINE void *take(size_t size_bytes) const {
        return allocator<char>().allocate(size_bytes);
    }
    ALWAYS_INLINE void give(void *block, size_t size_bytes) const {
        allocator<char>().deallocate(static_cast<char *>(block), size_bytes);
    }
};

struct region_subject : subject {
    static constexpr bool is_shared = false, resets = true, can_end = true;
};

struct with_monotonic : region_subject {
    /* Final, so that its calls are inlined as they are where the resource is a local variable. */
    struct resource final : std::pmr::monotonic_buffer_resource{} *buffer = new resource;
    explicit with_monotonic(const work &) {}
    ALWAYS_INLINE void *take(size_t size_bytes) const {
        return buffer->allocate(size_bytes, 16);
    }
    void reset() const {
        buffer->release();
    }
    void end() const {
        delete buffer;
    }
};

struct with_obstack : region_subject {
    obstack *stack = new obstack;
    void *bottom;
    explicit with_obstack(const work &) {
        obstack_init(stack);
        bottom = obstack_alloc(stack, 0);
    }
    ALWAYS_INLINE void *take(size_t size_bytes) const {
        return obstack_alloc(stack, size_bytes);
    }
    void reset() const {
        obstack_free(stack, bottom);
    }
    void end() const {
        obstack_free(stack, nullptr);
        delete stack;
    }
};

struct with_apr : region_subject {
    apr_pool_t *pool = nullptr;
    /* Each thread has a root with an allocator of its own, and so takes no lock, as in httpd. */
    static apr_pool_t *create_root() {
        static const apr_status_t started = apr_initialize();
        apr_pool_t *root = nullptr;
        if (started != APR_SUCCESS || apr_pool_create_unmanaged(&root) != APR_SUCCESS)
            abort();
        return root;
    }
    explicit with_apr(const work &) {
        static thread_local apr_pool_t *root = create_root();
        apr_pool_create(&pool, root);
    }
    ALWAYS_INLINE void *take(size_t size_bytes) const {
        return apr_palloc(pool, size_bytes);
    }
    void reset() const {
        apr_pool_clear(pool);
    }
    void end() const {
        apr_pool_destroy(pool);
    }
};

} // namespace

int main(int argc, char **argv) {
    return run_subject(
        {{"pmr-sync", time_both<with_pmr_pool<std::pmr::synchronized_pool_resource, true>>},
         {"pmr-unsync", time_both<with_pmr_pool<std::pmr::unsynchronized_pool_resource, false>>},
         {"pool_alloc", time_both<with_pool_alloc>},
         {"pmr-monotonic", time_blocks<with_monotonic>},
         {"obstack", time_blocks<with_obstack>},
         {"apr", time_blocks<with_apr>}},
        argc, argv);
}
