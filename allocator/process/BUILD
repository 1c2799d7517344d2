# The process's own heap: its start-up, options, slow paths and reports.
load("//allocator:defs.bzl", "bh_library")

package(default_visibility = [
    "//allocator:__pkg__",
    "//allocator:tests",
    "//allocator/api:__pkg__",
    "//allocator/cli:__pkg__",
    "//allocator/observe/interface:__pkg__",
])

bh_library(
    name = "options",
    srcs = ["options.c"],
    hdrs = ["options.h"],
    deps = ["//allocator:instance"],
)

bh_library(
    name = "sampling",
    srcs = [
        "profile_files.c",
        "profile_files.h",
        "sampling.c",
        "unwinder.c",
    ],
    hdrs = [
        "sampling.h",
        "unwinder.h",
    ],
    deps = [
        ":options",
        "//allocator/observe:profiler",
    ],
)

bh_library(
    name = "process",
    srcs = ["process.c"],
    hdrs = ["process.h"],
    deps = [
        ":sampling",
        "//allocator:os_linux",
    ],
)

bh_library(
    name = "report",
    srcs = ["report.c"],
    hdrs = ["report.h"],
    deps = [
        ":process",
        "//allocator/observe:formats",
        "//allocator/observe:stats",
    ],
)

bh_library(
    name = "calls",
    srcs = ["calls.c"],
    hdrs = ["calls.h"],
    deps = [":process"],
)
