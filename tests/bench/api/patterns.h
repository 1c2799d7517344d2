/* The work that every subject is given. Usage of each program: PROGRAM SUBJECT PATTERN COUNT LOW HIGH
 * THREADS. It prints nanoseconds per block, as one thread sees them, or nothing if the pattern does not suit
 * the subject.
 *
 * A subject is a small handle with take() and give(), derived from `subject`. Sizes lie between LOW and HIGH.
 */
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <list>
#include <map>
#include <memory_resource>
#include <pthread.h>
#include <random>
#include <string>
#include <thread>
#include <vector>

#define ALWAYS_INLINE inline __attribute__((always_inline))

struct work {
    std::string pattern;
    size_t count, low_bytes, high_bytes, thread_count;
};

struct subject {
    static constexpr bool is_shared = true; /* All threads use one. Otherwise each makes its own. */
    static constexpr bool resets = false;   /* It has reset() in place of give(). */
    static constexpr bool can_end = false;  /* It has end(), which releases every block. */
    static constexpr bool takes_batches = false;
};

/* Writes to the block, as its user would, and keeps the compiler from seeing through that. */
ALWAYS_INLINE void *used(void *block) {
    if (__builtin_expect(!block, 0))
        abort();
    *static_cast<void *volatile *>(block) = block;
    return block;
}

/* Each thread's median over some slices of time, the first of which warm it up. */
class stopwatch {
  public:
    explicit stopwatch(size_t thread_count) : thread_count_(thread_count) {
        pthread_barrier_init(&barrier_, nullptr, thread_count);
    }

    template <class Round>
    ALWAYS_INLINE void time(size_t blocks_per_round, Round round, size_t blocks_per_reading = 10000) {
        std::vector<double> slices;
        size_t round_count = 1 + blocks_per_reading / blocks_per_round;
        for (int slice = 0; slice < warm_slice_count + slice_count; slice++) {
            pthread_barrier_wait(&barrier_);
            auto start = std::chrono::steady_clock::now();
            std::chrono::duration<double, std::nano> elapsed{};
            double block_count = 0;
            for (; elapsed < slice_time; elapsed = std::chrono::steady_clock::now() - start) {
                for (size_t i = 0; i < round_count; i++)
                    round();
                block_count += double(round_count * blocks_per_round);
            }
            if (slice >= warm_slice_count)
                slices.push_back(elapsed.count() / block_count);
        }
        std::sort(slices.begin(), slices.end());
        total_ps_ += size_t(slices[slice_count / 2] * 1000);
    }

    template <class Body> void run(Body body) {
        std::vector<std::thread> threads;
        for (size_t i = 1; i < thread_count_; i++)
            threads.emplace_back(body);
        body();
        for (std::thread &thread : threads)
            thread.join();
        if (total_ps_)
            printf("%.3f\n", double(total_ps_) / 1000 / double(thread_count_));
    }

  private:
    static constexpr int warm_slice_count = 3, slice_count = 5;
    static constexpr std::chrono::milliseconds slice_time{2};
    size_t thread_count_;
    pthread_barrier_t barrier_;
    std::atomic<size_t> total_ps_{0};
};

/* Drawn beforehand, so that drawing is not timed. */
inline std::vector<uint32_t> draw(size_t count, size_t low, size_t high) {
    std::mt19937 random(count + high);
    std::vector<uint32_t> numbers(count);
    for (uint32_t &number : numbers)
        number = low + random() % (high - low + 1);
    return numbers;
}

template <class S> ALWAYS_INLINE void take_all(S s, void **blocks, const uint32_t *sizes, size_t count) {
    if constexpr (S::takes_batches) {
        s.take_batch(blocks, sizes[0], count);
        std::for_each(blocks, blocks + count, used);
    } else {
        for (size_t i = 0; i < count; i++)
            blocks[i] = used(s.take(sizes[i]));
    }
}

template <class S> ALWAYS_INLINE void give_all(S s, void **blocks, const uint32_t *sizes, size_t count) {
    if constexpr (S::resets)
        s.reset();
    else if constexpr (S::takes_batches)
        s.give_batch(blocks, count);
    else
        for (size_t i = 0; i < count; i++)
            s.give(blocks[i], sizes[i]);
}

/* The patterns in which blocks are freed one by one. */
template <class S>
void time_single_frees(S s, const work &work, stopwatch &watch, void **blocks, const uint32_t *sizes) {
    size_t count = work.count;
    if (work.pattern == "pair") {
        watch.time(count, [=] {
            for (size_t i = 0; i < count; i++)
                s.give(used(s.take(sizes[i])), sizes[i]);
        });
    } else if (work.pattern == "churn") {
        /* A block keeps its size in its place, as a caller of a sized free must. */
        constexpr size_t step_count = 8192;
        auto places = draw(step_count, 0, count - 1),
             new_sizes = draw(step_count, work.low_bytes, work.high_bytes);
        std::vector<uint32_t> held(sizes, sizes + count);
        take_all(s, blocks, sizes, count);
        watch.time(step_count, [=, places = places.data(), new_sizes = new_sizes.data(), held = held.data()] {
            for (size_t i = 0; i < step_count; i++) {
                size_t place = places[i];
                s.give(blocks[place], held[place]);
                blocks[place] = used(s.take(held[place] = new_sizes[i]));
            }
        });
    } else if (work.pattern == "exchange" && S::is_shared) {
        /* Each thread leaves its batch, and frees the one that was left before: mostly the other's. */
        static std::atomic<void **> left;
        void **own = new void *[count];
        watch.time(count, [=, &own] {
            take_all(s, own, sizes, count);
            if ((own = left.exchange(own)))
                give_all(s, own, sizes, count);
            else
                own = new void *[count];
        });
    }
}

template <class S> void time_blocks(const work &work) {
    stopwatch watch(work.thread_count);
    const S first(work);
    watch.run([&] {
        const S s = S::is_shared ? first : S(work);
        size_t count = work.count;
        std::vector<void *> table(count);
        auto drawn = draw(count, work.low_bytes, work.high_bytes);
        void **blocks = table.data();
        const uint32_t *sizes = drawn.data();
        if (work.pattern == "batch") {
            watch.time(count, [=] {
                take_all(s, blocks, sizes, count);
                give_all(s, blocks, sizes, count);
            });
        } else if (work.pattern == "lifetime") {
            watch.time(count, [=, &work] {
                S brief(work);
                take_all(brief, blocks, sizes, count);
                if constexpr (S::can_end)
                    brief.end();
                else
                    give_all(brief, blocks, sizes, count);
            });
        } else if constexpr (!S::resets && !S::takes_batches) {
            time_single_frees(s, work, watch, blocks, sizes);
        }
    });
}

/* Here a subject has allocator<T>() instead. */
template <class S> void time_containers(const work &work) {
    stopwatch watch(work.thread_count);
    const S first(work);
    watch.run([&] {
        const S s = S::is_shared ? first : S(work);
        auto keys = draw(work.count, 0, UINT32_MAX);
        using entry = std::pair<const uint32_t, uint32_t>;
        std::list<uint32_t, decltype(s.template allocator<uint32_t>())> list(
            s.template allocator<uint32_t>());
        std::map<uint32_t, uint32_t, std::less<>, decltype(s.template allocator<entry>())> map(
            s.template allocator<entry>());
        if (work.pattern == "list")
            watch.time(work.count, [&] {
                for (uint32_t key : keys)
                    list.push_back(key);
                list.clear();
            });
        else if (work.pattern == "map")
            watch.time(work.count, [&] {
                for (uint32_t key : keys)
                    map.emplace(key, key);
                map.clear();
            });
    });
}

template <class S> void time_both(const work &work) {
    (work.pattern == "list" || work.pattern == "map" ? time_containers<S> : time_blocks<S>)(work);
}

/* Times `read` in a process that has allocated COUNT blocks and freed every other one. */
template <void (*read)()> void time_reading(const work &work) {
    std::vector<void *> blocks;
    for (uint32_t size_bytes : draw(work.count, work.low_bytes, work.high_bytes))
        blocks.push_back(used(malloc(size_bytes)));
    for (size_t i = 0; i < blocks.size(); i += 2)
        free(blocks[i]);
    stopwatch watch(work.thread_count);
    watch.run([&] { watch.time(1, read, 1); });
}

/* Whichever malloc the program has. */
struct with_malloc : subject {
    explicit with_malloc(const work &) {}
    ALWAYS_INLINE void *take(size_t size_bytes) const {
        return malloc(size_bytes);
    }
    ALWAYS_INLINE void give(void *block, size_t) const {
        free(block);
    }
    template <class T> std::allocator<T> allocator() const {
        return {};
    }
};

/* Through the virtual calls, as a std::pmr container reaches a resource. */
struct with_resource : subject {
    std::pmr::memory_resource *resource;
    explicit with_resource(std::pmr::memory_resource *resource) : resource(resource) {}
    ALWAYS_INLINE void *take(size_t size_bytes) const {
        return resource->allocate(size_bytes, 8);
    }
    ALWAYS_INLINE void give(void *block, size_t size_bytes) const {
        resource->deallocate(block, size_bytes, 8);
    }
    template <class T> std::pmr::polymorphic_allocator<T> allocator() const {
        return resource;
    }
};

/* Rounds a size down to a power of two of 4 KiB pages. */
ALWAYS_INLINE unsigned order_of(size_t size_bytes) {
    return 63 - __builtin_clzll(size_bytes / 4096);
}

inline int run_subject(const std::map<std::string, void (*)(const work &)> &subjects, int argc, char **argv) {
    auto found = argc == 7 ? subjects.find(argv[1]) : subjects.end();
    if (found == subjects.end()) {
        fputs("usage: PROGRAM SUBJECT PATTERN COUNT LOW HIGH THREADS\n", stderr);
        return 2;
    }
    found->second(
        {argv[2], std::stoul(argv[3]), std::stoul(argv[4]), std::stoul(argv[5]), std::stoul(argv[6])});
    return 0;
}
