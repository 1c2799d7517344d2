# api_tables.py compiles the programs itself, once for each way of linking them.
sh_binary(
    name = "api",
    srcs = ["run.sh"],
    data = [
        "//allocator/dist:libbuddyheap.a",
        "//allocator/dist:libbuddyheap.so.0",
    ],
    tags = ["native_only"],
    visibility = ["//tests/bench:__pkg__"],
)

# This gives the linters their commands. It is manual, since it needs the rivals' headers.
cc_library(
    name = "subjects",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = ["-std=c++17"],
    tags = ["manual"],
    deps = ["//allocator/include"],
)
