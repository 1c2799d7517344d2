load("//allocator:defs.bzl", "bh_binary")

# The scripts compile the workloads themselves, once per way of linking a peer.
filegroup(
    name = "workloads",
    srcs = glob([
        "*.c",
        "*.cc",
        "*.h",
        "*.py",
    ]),
)

sh_binary(
    name = "compare",
    srcs = ["compare.py"],
    data = [
        ":workloads",
        "//allocator:libbuddyheap.so",
    ],
    tags = ["native_only"],
)

sh_binary(
    name = "report",
    srcs = ["report.py"],
    data = [
        ":workloads",
        "//allocator:libbuddyheap.so",
        "//allocator/dist:libbuddyheap.a",
        "//allocator/dist:libbuddyheap.so.0",
    ],
    tags = ["native_only"],
)

sh_test(
    name = "bench_test",
    size = "small",
    srcs = ["bench_test.py"],
    data = [":workloads"],
    tags = ["native_only"],
)

# These hold the workloads to the project's warnings, and serve for profiling one by hand.
[
    bh_binary(
        name = suite,
        srcs = [
            suite + ".c",
            "common.h",
            "timed.h",
        ],
        copts = ["-fno-builtin-" + call for call in ("malloc", "calloc", "free")],
    )
    for suite in ("further", "memory", "process", "soak", "speed")
]

cc_binary(
    name = "containers",
    srcs = ["containers.cc"],
    copts = ["-std=c++17"],
)

exports_files(
    ["common.h"],
    visibility = ["//tests:__subpackages__"],
)

alias(
    name = "api",
    actual = "//tests/bench/api",
)
