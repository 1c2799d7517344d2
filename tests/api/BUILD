load("//allocator:defs.bzl", "bh_test")

bh_test(
    name = "api_test",
    srcs = ["heap_test.c"],
    deps = ["//allocator/api"],
)
