load("//allocator:defs.bzl", "bh_library")
load("//fuzz:defs.bzl", "fuzz_package_targets", "fuzz_target")

package(default_visibility = ["//fuzz:__subpackages__"])

bh_library(
    name = "ops",
    srcs = [
        "pool_ops.c",
        "region_ops.c",
        "shadow.c",
    ],
    hdrs = ["shadow.h"],
    variants = ["opt"],
    deps = [
        "//allocator/pools",
        "//fuzz:fake_os",
        "//fuzz/harness:model",
    ],
)

fuzz_target(
    name = "pools",
    srcs = ["target.c"],
    test_runs = 300,
    deps = [":ops"],
)

# This stays last: it gathers the targets above.
fuzz_package_targets(name = "fuzz_targets")
