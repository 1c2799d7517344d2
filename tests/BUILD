load("//allocator:defs.bzl", "bh_library", "bh_test")

bh_library(
    name = "fixtures",
    srcs = [
        "fixture.c",
        "page_source.c",
    ],
    hdrs = [
        "fixture.h",
        "layer_test.h",
        "page_source.h",
    ],
    deps = [
        "//allocator:instance",
        "//allocator:os_linux",
        "//allocator/observe:usage",
        "//fuzz:fake_os",
        "//tests/support",
    ],
)

WITH_THREADS = [
    "lock_test.c",
    "os_linux_test.c",
    "space_test.c",
    "stress_test.c",
]

# A file for each layer. To run one: bazel test //tests:layers_test --test_arg=slab_test
bh_test(
    name = "layers_test",
    size = "medium",
    srcs = glob(
        ["*_test.c"],
        exclude = WITH_THREADS,
    ),
    deps = [
        ":fixtures",
        "//allocator/process:options",
    ],
)

bh_test(
    name = "threads_test",
    size = "medium",
    srcs = WITH_THREADS,
    variants = [
        "opt",
        "asan",
        "tsan",
    ],
    deps = [":fixtures"],
)
