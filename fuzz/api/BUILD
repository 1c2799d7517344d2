# Targets for the interfaces beyond the malloc family.
load("//allocator:defs.bzl", "bh_library")
load("//fuzz:defs.bzl", "fuzz_package_targets", "fuzz_target")

package(default_visibility = ["//fuzz:__subpackages__"])

bh_library(
    name = "heap_ops",
    srcs = ["heap_ops.c"],
    hdrs = ["heap_ops.h"],
    variants = ["opt"],
    deps = [
        "//allocator/api",
        "//fuzz:fake_os",
        "//fuzz/harness:model",
    ],
)

fuzz_target(
    name = "heaps",
    srcs = ["heaps.c"],
    test_runs = 300,
    deps = [":heap_ops"],
)

# This stays last: it gathers the targets above.
fuzz_package_targets(name = "fuzz_targets")
