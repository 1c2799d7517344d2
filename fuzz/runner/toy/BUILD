load("//fuzz:defs.bzl", "fuzz_manifests", "fuzz_package_targets", "fuzz_target")

package(default_visibility = ["//fuzz/runner:__pkg__"])

fuzz_target(
    name = "toy",
    srcs = [
        "toy.c",
        "toy.h",
    ],
    dictionary = "toy.dict",
)

fuzz_package_targets(name = "fuzz_targets")

fuzz_manifests(
    name = "all",
    targets = [":fuzz_targets"],
)
