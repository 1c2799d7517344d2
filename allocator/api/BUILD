# The interface of buddyheap.h, on the layers of //allocator.
load("//allocator:defs.bzl", "bh_library")

package(default_visibility = [
    "//allocator:__pkg__",
    "//allocator:tests",
    "//allocator/dist:__pkg__",
    "//allocator/observe/interface:__pkg__",
    "//allocator/pools:__pkg__",
])

bh_library(
    name = "debugger",
    srcs = ["debugger.c"],
    hdrs = ["debugger.h"],
    deps = ["//allocator:base"],
)

bh_library(
    name = "guard",
    srcs = ["guard.c"],
    hdrs = ["guard.h"],
    deps = [
        ":debugger",
        "//allocator:instance",
    ],
)

bh_library(
    name = "compact",
    srcs = ["compact.c"],
    hdrs = ["compact.h"],
    deps = ["//allocator:zone"],
)

bh_library(
    name = "recycle",
    srcs = ["recycle.c"],
    hdrs = ["recycle.h"],
    deps = ["//allocator:instance"],
)

bh_library(
    name = "registry",
    srcs = ["registry.c"],
    hdrs = ["registry.h"],
    deps = [
        ":guard",
        "//allocator/include",
        "//allocator/process",
    ],
)

bh_library(
    name = "api",
    srcs = [
        "blocks.c",
        "configure.c",
        "lifetime.c",
        "moving.c",
        "pages.c",
        "upkeep.c",
    ],
    hdrs = [
        "blocks.h",
        "lifetime.h",
    ],
    deps = [
        ":compact",
        ":recycle",
        ":registry",
        "//allocator/process:calls",
    ],
    alwayslink = True,
)
