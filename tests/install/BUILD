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
