load("//allocator:defs.bzl", "bh_binary", "bh_library", "bh_test")

bh_library(
    name = "fixture",
    srcs = ["fixture.c"],
    hdrs = ["fixture.h"],
    deps = [
        "//allocator/api",
        "//tests/support",
    ],
)

# Under ASan heaps are guarded, so that variant tests the debugger's path.
bh_test(
    name = "api_test",
    srcs = [
        "faults_test.c",
        "heap_test.c",
        "mistakes_test.c",
        "moving_test.c",
        "pages_test.c",
    ],
    deps = [
        ":fixture",
        "//fuzz:fake_os",
    ],
)

bh_test(
    name = "threads_test",
    srcs = ["threads_test.c"],
    variants = [
        "opt",
        "asan",
        "tsan",
    ],
    deps = [":fixture"],
)

bh_test(
    name = "process_test",
    srcs = ["process_test.c"],
    tags = ["native_only"],
    variants = ["opt"],
    deps = [":fixture"],
)

# A benchmark: see "Moving data" in docs/api.md.
bh_binary(
    name = "evict",
    srcs = [
        "evict.c",
        "//allocator/dist:static",
        "//tests/bench:common.h",
    ],
    tags = ["native_only"],
    deps = ["//allocator/include"],
)
