load("//allocator:defs.bzl", "bh_binary", "bh_library")

bh_library(
    name = "calls",
    srcs = ["calls.c"],
    hdrs = ["calls.h"],
    variants = ["tsan"],
    deps = ["//allocator:instance"],
)

# The core has TSan's instrumentation, and machine.c stands in for TSan's runtime.
bh_binary(
    name = "sharing",
    srcs = [
        "machine.c",
        "machine.h",
        "workloads.c",
        "//tests/bench:common.h",
    ],
    linkopts = ["-fno-sanitize-link-runtime"],
    plain_deps = [
        ":calls_tsan",
        "//allocator:os_linux_tsan",
    ],
    tags = [
        "clang_only",
        "native_only",
    ],
)
