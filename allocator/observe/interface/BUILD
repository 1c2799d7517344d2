# The two ways in to a process's statistics: the calls of buddyheap/stats.h, and the beacon for other processes.
load("//allocator:defs.bzl", "bh_library")

package(default_visibility = [
    "//allocator:__pkg__",
    "//allocator:tests",
    "//allocator/cli:__pkg__",
    "//allocator/dist:__pkg__",
])

bh_library(
    name = "heaps",
    srcs = ["heaps.c"],
    hdrs = [
        "beacon.h",
        "heaps.h",
    ],
    deps = [
        "//allocator/api:registry",
        "//allocator/observe:profiler",
        "//allocator/observe:stats",
    ],
)

bh_library(
    name = "interface",
    srcs = [
        "beacon.c",
        "interface.c",
    ],
    deps = [
        ":heaps",
        "//allocator/process:report",
    ],
    alwayslink = True,
)
