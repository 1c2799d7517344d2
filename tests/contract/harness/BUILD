load("//allocator:defs.bzl", "bh_library")

package(default_visibility = ["//tests:__subpackages__"])

filegroup(
    name = "scenario_sources",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = ["driver.c"],
    ),
)

bh_library(
    name = "scenario",
    srcs = [":scenario_sources"],
    # Or the compiler would drop calls whose results it thinks it knows.
    copts = ["-fno-builtin"],
    variants = ["nolto"],
)

bh_library(
    name = "driver",
    srcs = [
        "driver.c",
        "protocol.h",
    ],
    variants = ["nolto"],
    deps = ["//tests/support"],
    alwayslink = True,
)
