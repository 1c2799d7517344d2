#include <buddyheap.hpp>

#include <cstring>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

extern "C" {
#include "tests/support/test.h"
}

namespace {

struct alignas(128) wide {
    char letter;
};

/* Copies, moves and swaps between containers over two sources. */
template <class Container, class Add>
void exercise(typename Container::allocator_type first, typename Container::allocator_type second, Add add) {
    Container a(first), b(second);
    for (int i = 0; i < 300; i++)
        add(a, i);
    b = a;
    CU_ASSERT(a == b && b.get_allocator() == second);
    a.swap(b);
    CU_ASSERT(a.get_allocator() == second && a.get_allocator() != b.get_allocator());
    a = std::move(b);
    CU_ASSERT(std::distance(a.begin(), a.end()) == 300 && a.get_allocator() == first);
}

template <class Source> void exercise_containers(Source *first, Source *second) {
    using ints = bh::allocator<int, Source>;
    using pairs = bh::allocator<std::pair<const int, long double>, Source>;
    auto append = [](auto &to, int i) { to.insert(to.end(), i); };
    auto map = [](auto &to, int i) { to.emplace(i, i); };
    exercise<std::vector<int, ints>>(first, second, append);
    exercise<std::vector<bool, bh::allocator<bool, Source>>>(first, second, append);
    exercise<std::deque<int, ints>>(first, second, append);
    exercise<std::list<int, ints>>(first, second, append);
    exercise<std::forward_list<int, ints>>(first, second, [](auto &to, int i) { to.push_front(i); });
    exercise<std::basic_string<char, std::char_traits<char>, bh::allocator<char, Source>>>(first, second,
                                                                                           append);
    exercise<std::set<int, std::less<>, ints>>(first, second, append);
    exercise<std::unordered_set<int, std::hash<int>, std::equal_to<>, ints>>(first, second, append);
    exercise<std::map<int, long double, std::less<>, pairs>>(first, second, map);
    exercise<std::unordered_map<int, long double, std::hash<int>, std::equal_to<>, pairs>>(first, second,
                                                                                           map);
    CU_ASSERT(*std::allocate_shared<int>(ints(first), 7) == 7);
    std::list<wide, bh::allocator<wide, Source>> wides(3, first);
    CU_ASSERT(reinterpret_cast<std::uintptr_t>(&wides.back()) % alignof(wide) == 0);
}

template <class Source> void exercise_resource(Source *source) {
    bh::resource<Source> resource(source), another(source);
    CU_ASSERT(resource == resource && resource != another && resource.source() == source);
    for (std::size_t alignment = 1; alignment <= 4096; alignment *= 2)
        for (std::size_t size_bytes : {0, 1, 24, 24, 100, 129, 5000}) {
            void *blocks[3];
            for (void *&block : blocks) {
                block = std::memset(resource.allocate(size_bytes, alignment), 1, size_bytes);
                CU_ASSERT(reinterpret_cast<std::uintptr_t>(block) % alignment == 0);
            }
            for (void *block : blocks)
                resource.deallocate(block, size_bytes, alignment);
        }
    std::pmr::vector<std::pmr::string> texts(50, std::pmr::string(60, 'x'), &resource);
    CU_ASSERT(texts.back().get_allocator().resource() == &resource);
}

template <class Source, class Create> void exercise_source(Create create, void (*destroy)(Source *)) {
    bh_heap *heap = bh_heap_create(nullptr);
    Source *first = create(heap), *second = create(nullptr);
    exercise_containers(first, second);
    exercise_resource(first);
    destroy(first);
    destroy(second);
    CU_ASSERT(bh_heap_walk(
        heap, [](void *, std::size_t, void *) { return false; }, nullptr));
    bh_heap_destroy(heap);
}

bh_pool_options of_size(std::size_t size_bytes) {
    bh_pool_options options{};
    options.size_bytes = size_bytes;
    options.alignment = 8;
    return options;
}

template <class Error, class Body> bool throws(Body body) {
    try {
        body();
    } catch (const Error &) {
        return true;
    }
    return false;
}

} // namespace

TEST(containers_work_over_each_source) {
    const bh_pool_options pools[] = {of_size(44), of_size(200)};
    exercise_source([](bh_heap *heap) { return heap; }, +[](bh_heap *) {});
    exercise_source([](bh_heap *heap) { return bh_sgi_create(heap, nullptr); }, bh_sgi_destroy);
    exercise_source([&](bh_heap *heap) { return bh_pool_create(heap, pools); }, bh_pool_destroy);
    exercise_source([&](bh_heap *heap) { return bh_pool_set_create(heap, pools, 2); }, bh_pool_set_destroy);
    exercise_source([](bh_heap *heap) { return bh_region_create(heap, nullptr); }, bh_region_destroy);
}

TEST(only_the_heap_has_a_default) {
    static_assert(!std::is_default_constructible_v<bh::allocator<int, bh_sgi>>);
    std::vector<int, bh::allocator<int>> numbers{1, 2, 3};
    CU_ASSERT(bh_heap_usable_size(nullptr, numbers.data()) >= 3 * sizeof(int));
}

TEST(failure_throws_and_leaves_the_container_whole) {
    bh_pool_options options = of_size(64);
    options.count = 5;
    options.when_empty = BH_EMPTY_FAIL;
    bh_pool *pool = bh_pool_create(nullptr, &options);
    {
        std::list<int, bh::allocator<int, bh_pool>> numbers(5, pool);
        CU_ASSERT(throws<std::bad_alloc>([&] { numbers.push_back(6); }) && numbers.size() == 5);
        bh::resource resource(pool);
        CU_ASSERT(throws<std::bad_alloc>([&] { (void)resource.allocate(8, 8); }));
        CU_ASSERT(throws<std::bad_array_new_length>([&] { numbers.get_allocator().allocate(SIZE_MAX / 2); }));
    }
    bh_pool_destroy(pool);
}
