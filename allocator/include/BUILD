load("//allocator:defs.bzl", "bh_library")

HEADERS = glob([
    "**/*.h",
    "**/*.hpp",
])

# The public headers, for #include <buddyheap.h>.
bh_library(
    name = "include",
    hdrs = HEADERS,
    includes = ["."],
    visibility = ["//visibility:public"],
)

filegroup(
    name = "headers",
    srcs = HEADERS,
    visibility = ["//allocator:internal"],
)
