load("//fuzz:defs.bzl", "FUZZ_TAGS", "fuzz_package_targets", "fuzz_target")

package(default_visibility = ["//fuzz:__subpackages__"])

fuzz_target(
    name = "heap",
    srcs = ["heap.c"],
    test_runs = 300,
    deps = ["//fuzz/harness:subject"],
)

fuzz_target(
    name = "concurrent",
    srcs = ["concurrent.c"],
    core = "//fuzz/harness:preemptible_objects",
    test_runs = 300,
    deps = ["//fuzz/harness:subject"],
)

fuzz_target(
    name = "malloc",
    srcs = ["malloc.c"],
    preload = "//allocator:libbuddyheap.so",
    sanitizers = False,
    deps = ["//fuzz/harness:model"],
)

# Other allocators test the model.
[sh_test(
    name = "malloc_on_%s_test" % name,
    size = "small",
    srcs = ["//fuzz:target_test.sh"],
    args = [
        "--preload=" + library,
        "$(rootpath malloc)",
        "-runs=1000",
        "-max_len=2048",
    ],
    data = [
        "malloc",
        "//fuzz/corpus",
    ],
    tags = FUZZ_TAGS,
) for name, library in [
    ("glibc", "libc.so.6"),
    ("jemalloc", "libjemalloc.so.2"),
]]

# This stays last: it gathers the targets above.
fuzz_package_targets(name = "fuzz_targets")
