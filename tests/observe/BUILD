load("//allocator:defs.bzl", "C_COPTS", "bh_test")

# The parts, on the fake os.
bh_test(
    name = "parts_test",
    srcs = [
        "output_test.c",
        "profile_options_test.c",
        "profiler_test.c",
        "remote_test.c",
    ],
    deps = [
        "//allocator/process:options",
        "//fuzz/api/observe:scene",
    ],
)

# The whole, as the process's own malloc.
bh_test(
    name = "process_test",
    srcs = [
        "interface_test.c",
        "sampling_test.c",
    ],
    copts = ["-fno-builtin"],
    variants = ["opt"],
    deps = [
        "//allocator:malloc",
        "//allocator/observe/interface",
    ],
)

cc_library(
    name = "subject_code",
    srcs = ["subject.c"],
    copts = C_COPTS + ["-fno-builtin"],
    linkstatic = True,
    deps = ["//allocator/include"],
    alwayslink = True,
)

cc_binary(
    name = "subject",
    linkopts = ["-Wl,--as-needed"],
    deps = [":subject_code"],
)

cc_binary(
    name = "static_subject",
    features = ["fully_static_link"],
    tags = ["native_only"],
    deps = [
        ":subject_code",
        "//allocator:malloc_nolto",
    ],
)

cc_binary(
    name = "unwinding",
    srcs = ["unwinding.cc"],
    tags = ["native_only"],
)

DRIVING = [
    "driving.py",
    ":subject",
    "//allocator:libbuddyheap.so",
    "//allocator/cli:buddyheap",
]

sh_test(
    name = "command_test",
    size = "small",
    srcs = ["command_test.py"],
    data = DRIVING + [
        ":static_subject",
        ":unwinding",
        "//allocator/cli:buddyheap.1",
    ],
    tags = ["native_only"],
)

sh_binary(
    name = "measure",
    srcs = ["measure.py"],
    data = DRIVING,
    tags = ["manual"],
)
