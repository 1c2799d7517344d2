load("//fuzz:defs.bzl", "fuzz_manifests", "fuzz_target")

package(default_visibility = ["//fuzz:__subpackages__"])

fuzz_target(
    name = "malloc",
    srcs = ["malloc.c"],
    sanitizers = False,
    deps = ["//fuzz/harness:model"],
)

# This stays last: it gathers the targets above.
fuzz_manifests(name = "all")
