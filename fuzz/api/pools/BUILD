load("//fuzz:defs.bzl", "fuzz_package_targets", "fuzz_target")

package(default_visibility = ["//fuzz:__subpackages__"])

fuzz_target(
    name = "pools",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    test_runs = 300,
    deps = [
        "//allocator/pools",
        "//fuzz:fake_os",
        "//fuzz/harness:model",
    ],
)

# This stays last: it gathers the targets above.
fuzz_package_targets(name = "fuzz_targets")
