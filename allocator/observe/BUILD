# Looks at heaps from above: statistics, their formats and the profiler. Nothing here knows the process's heap.
load("//allocator:defs.bzl", "bh_library")

package(default_visibility = ["//allocator:internal"])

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
