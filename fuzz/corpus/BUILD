filegroup(
    name = "corpus",
    srcs = glob(["*/*"]),
    visibility = ["//fuzz:__subpackages__"],
)
