# Pools and regions, on the heaps of //allocator/api.
load("//allocator:defs.bzl", "bh_library")

package(default_visibility = [
    "//allocator:__pkg__",
    "//allocator:tests",
    "//allocator/dist:__pkg__",
])

bh_library(
    name = "source",
    srcs = ["source.c"],
    hdrs = ["source.h"],
    deps = ["//allocator/api"],
)

bh_library(
    name = "ranges",
    srcs = ["ranges.c"],
    hdrs = ["ranges.h"],
    deps = ["//allocator:mistake"],
)

bh_library(
    name = "store",
    srcs = [
        "loose.c",
        "state.c",
        "store.c",
    ],
    hdrs = [
        "loose.h",
        "state.h",
        "store.h",
    ],
    deps = [
        ":ranges",
        ":source",
        "//allocator:free_list",
        "//allocator/api:debugger",
        "//allocator/include",
    ],
)

bh_library(
    name = "pools",
    srcs = [
        "fronts.c",
        "fronts.h",
        "interface.c",
        "lifetime.c",
        "pool.c",
        "pool.h",
        "region.c",
        "threads.c",
        "threads.h",
    ],
    deps = [":store"],
    alwayslink = True,
)
