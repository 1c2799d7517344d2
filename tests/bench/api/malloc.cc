/* The malloc family as a subject, for any allocator that is preloaded or linked. See patterns.h. */
#include "tests/bench/api/patterns.h"

#include <dlfcn.h>
#include <malloc.h>

namespace {

struct with_aligned_alloc : with_malloc {
    using with_malloc::with_malloc;
    ALWAYS_INLINE void *take(size_t size_bytes) const {
        size_t run_bytes = size_t{4096} << order_of(size_bytes);
        return aligned_alloc(run_bytes, run_bytes);
    }
};

void read_mallinfo() {
    (void)mallinfo2();
}

/* jemalloc gathers all its statistics when the epoch is written. */
void read_mallctl() {
    static auto mallctl = reinterpret_cast<int (*)(const char *, void *, size_t *, void *, size_t)>(
        dlsym(RTLD_DEFAULT, "mallctl"));
    uint64_t epoch = 1;
    if (!mallctl || mallctl("epoch", nullptr, nullptr, &epoch, sizeof epoch) != 0)
        abort();
}

} // namespace

int main(int argc, char **argv) {
    return run_subject({{"malloc", time_both<with_malloc>},
                        {"aligned_alloc", time_blocks<with_aligned_alloc>},
                        {"mallinfo2", time_reading<read_mallinfo>},
                        {"mallctl", time_reading<read_mallctl>}},
                       argc, argv);
}
