# Targets for the statistics, the command's reader and the profiler.
load("//allocator:defs.bzl", "bh_library")
load("//fuzz:defs.bzl", "FUZZ_TAGS", "fuzz_package_targets", "fuzz_target")

package(default_visibility = ["//fuzz:__subpackages__"])

bh_library(
    name = "scene",
    srcs = ["scene.c"],
    hdrs = ["scene.h"],
    visibility = ["//tests/observe:__pkg__"],
    deps = [
        "//allocator/cli:remote",
        "//fuzz:fake_os",
    ],
)

fuzz_target(
    name = "remote",
    srcs = ["remote.c"],
    max_input_bytes = 256,
    deps = [":scene"],
)

fuzz_target(
    name = "formats",
    srcs = ["formats.c"],
    dictionary = "formats.dict",
    max_input_bytes = 256,
    text = True,
    deps = ["//allocator/observe:formats"],
)

# The shadow model, on a malloc family in which many blocks are samples.
sh_test(
    name = "malloc_profiled_test",
    size = "small",
    srcs = ["//fuzz:target_test.sh"],
    args = [
        "--preload=$(rootpath //allocator:libbuddyheap.so)",
        "$(rootpath //fuzz/targets:malloc)",
        "-runs=1000",
        "-max_len=2048",
    ],
    data = [
        "//allocator:libbuddyheap.so",
        "//fuzz/corpus",
        "//fuzz/targets:malloc",
    ],
    env = {"BUDDYHEAP_OPTIONS": "profile,profile_interval=16K,profile_prefix=none"},
    tags = FUZZ_TAGS,
)

# This stays last: it gathers the targets above.
fuzz_package_targets(name = "fuzz_targets")
