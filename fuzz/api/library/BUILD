# The public interface as a whole, on the real kernel.
load("//allocator:defs.bzl", "bh_library")
load("//fuzz:defs.bzl", "fuzz_package_targets", "fuzz_target")

package(default_visibility = ["//fuzz:__subpackages__"])

bh_library(
    name = "driver",
    srcs = [
        "process_ops.c",
        "target.c",
        "wrong_calls.c",
    ],
    hdrs = ["library.h"],
    variants = ["opt"],
    deps = [
        "//allocator/observe/interface",
        "//fuzz/api:heap_ops",
        "//fuzz/api/pools:ops",
    ],
)

# Without ASan, which the library would notice.
fuzz_target(
    name = "library",
    srcs = [],
    sanitizers = False,
    test_runs = 300,
    deps = [":driver"],
)

fuzz_target(
    name = "debugged",
    srcs = ["no_debugger.c"],
    test_runs = 300,
    deps = [":driver"],
)

# This stays last: it gathers the targets above.
fuzz_package_targets(name = "fuzz_targets")
