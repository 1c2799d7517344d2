load("//allocator:defs.bzl", "bh_library")

# The tests compile these themselves. This target is for the linters.
bh_library(
    name = "programs",
    srcs = [
        "consumer/main.c",
        "mistakes.c",
    ],
    variants = ["opt"],
    deps = ["//allocator/include"],
)

sh_test(
    name = "install_test",
    size = "small",
    srcs = ["install_test.py"],
    data = glob(["consumer/*"]) + [
        "mistakes.c",
        "//:dist",
        "//allocator/dist:install.sh",
        "//allocator/include:headers",
    ],
    tags = ["native_only"],
)
