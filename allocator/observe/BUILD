# Looks at heaps from above: statistics, their formats and the profiler. Nothing here knows the process's heap.
load("//allocator:defs.bzl", "bh_library")

package(default_visibility = [
    "//allocator:tests",
    "//allocator/cli:__pkg__",
    "//allocator/observe/interface:__pkg__",
    "//allocator/process:__pkg__",
])

bh_library(
    name = "reader",
    srcs = ["reader.c"],
    hdrs = ["reader.h"],
    deps = ["//allocator:lock"],
)

bh_library(
    name = "usage",
    srcs = ["usage.c"],
    hdrs = ["usage.h"],
    deps = [
        ":reader",
        "//allocator:instance",
    ],
)

bh_library(
    name = "stats",
    srcs = ["stats.c"],
    hdrs = ["stats.h"],
    deps = [
        ":usage",
        "//allocator/include",
    ],
)

bh_library(
    name = "output",
    srcs = ["output.c"],
    hdrs = ["output.h"],
    deps = ["//allocator:base"],
)

bh_library(
    name = "formats",
    srcs = [
        "format_json.c",
        "format_prometheus.c",
        "format_text.c",
        "formats.c",
    ],
    hdrs = ["formats.h"],
    deps = [
        ":output",
        "//allocator/include",
    ],
)

bh_library(
    name = "profiler",
    srcs = [
        "format_profile.c",
        "profiler.c",
    ],
    hdrs = [
        "format_profile.h",
        "profiler.h",
    ],
    deps = [
        ":output",
        ":reader",
        "//allocator:mistake",
        "//allocator/include",
    ],
)
