load("//allocator:defs.bzl", "bh_binary", "bh_library", "bh_test")

bh_library(
    name = "fixture",
    srcs = ["fixture.c"],
    hdrs = ["fixture.h"],
    deps = [
        "//allocator/pools",
        "//fuzz:fake_os",
        "//tests/support",
    ],
)

bh_test(
    name = "pools_test",
    srcs = [
        "fixed_test.c",
        "mistakes_test.c",
        "region_test.c",
        "sgi_test.c",
    ],
    # It makes a fake os for each of many trials, which takes an emulator too long.
    tags = ["native_only"],
    deps = [":fixture"],
)

bh_test(
    name = "threads_test",
    srcs = ["threads_test.c"],
    variants = [
        "opt",
        "tsan",
    ],
    deps = [":fixture"],
)

cc_test(
    name = "containers_test",
    size = "small",
    srcs = ["containers_test.cc"],
    # Unoptimised, since it has some fifty kinds of container to compile.
    copts = [
        "-std=c++17",
        "-O0",
        "-U_FORTIFY_SOURCE",
    ],
    linkstatic = True,
    deps = [
        "//allocator/pools:pools_nolto",
        "//tests/support:support_nolto",
    ],
)

bh_binary(
    name = "misuse",
    srcs = ["misuse.c"],
    variants = [
        "nolto",
        "asan",
    ],
    deps = ["//allocator/pools"],
)

sh_test(
    name = "debuggers_test",
    size = "small",
    srcs = ["debuggers_test.sh"],
    args = [
        "$(rootpath misuse_nolto)",
        "$(rootpath misuse_asan)",
    ],
    data = [
        "misuse_asan",
        "misuse_nolto",
    ],
    tags = [
        "clang_only",
        "native_only",
    ],
)
