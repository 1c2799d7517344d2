load("//allocator:defs.bzl", "bh_library", "bh_test")
load(":sources.bzl", "sources_of")

sources_of(
    name = "allocator_sources",
    visibility = ["//tests:__subpackages__"],
    deps = ["//allocator:malloc"],
)

bh_library(
    name = "support",
    srcs = ["test.c"],
    hdrs = ["test.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":child",
        "//third_party:cunit",
    ],
)

bh_library(
    name = "child",
    srcs = ["child.c"],
    hdrs = ["child.h"],
    visibility = ["//visibility:public"],
)

bh_test(
    name = "support_test",
    srcs = ["support_test.c"],
)
