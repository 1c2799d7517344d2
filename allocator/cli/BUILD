# The buddyheap command.
load("//allocator:defs.bzl", "bh_binary", "bh_library")

package(default_visibility = [
    "//allocator:tests",
    "//allocator/dist:__pkg__",
])

exports_files(["buddyheap.1"])

# All that handles another process's memory. It makes no system call of its own, so it can be fuzzed.
bh_library(
    name = "remote",
    srcs = [
        "census.c",
        "map.c",
        "remote.c",
        "snapshot.c",
    ],
    hdrs = [
        "census.h",
        "map.h",
        "remote.h",
        "snapshot.h",
    ],
    deps = [
        "//allocator/observe:formats",
        "//allocator/observe/interface:heaps",
    ],
)

bh_binary(
    name = "buddyheap",
    srcs = [
        "complain.c",
        "complain.h",
        "help.c",
        "help.h",
        "inspect.c",
        "inspect.h",
        "main.c",
        "obstacle.c",
        "obstacle.h",
        "run.c",
        "run.h",
        "target.c",
        "target.h",
    ],
    data = ["//allocator:libbuddyheap.so"],
    linkopts = [
        "-Wl,--as-needed",
        # gold cannot discard a function that has a USDT probe in it.
        "-Wl,--no-gc-sections",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":remote",
        "//allocator/process:options",
    ],
)
