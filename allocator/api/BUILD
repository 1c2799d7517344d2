# The interface of buddyheap.h, on the layers of //allocator.
load("//allocator:defs.bzl", "bh_library")

package(default_visibility = ["//allocator:internal"])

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
    name = "registry",
    srcs = ["registry.c"],
    hdrs = ["registry.h"],
    deps = [
        ":guard",
        "//allocator/process",
        "//allocator/include",
    ],
)

bh_library(
    name = "api",
    srcs = [
        "blocks.c",
        "configure.c",
        "lifetime.c",
        "pages.c",
        "upkeep.c",
    ],
    hdrs = [
        "blocks.h",
        "lifetime.h",
    ],
    deps = [
        ":registry",
        "//allocator/process:calls",
    ],
    alwayslink = True,
)
