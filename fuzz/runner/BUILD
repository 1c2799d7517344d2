load("//fuzz:defs.bzl", "FUZZ_TAGS")

package(default_visibility = ["//fuzz:__subpackages__"])

exports_files(glob(["*.py"]))

filegroup(
    name = "runner",
    srcs = glob(
        ["*.py"],
        exclude = ["*_test.py"],
    ),
)

sh_test(
    name = "parts_test",
    size = "small",
    srcs = ["parts_test.py"],
    data = [":runner"],
    tags = FUZZ_TAGS,
)

# The one test that builds for AFL++ and runs it.
sh_test(
    name = "commands_test",
    srcs = ["commands_test.py"],
    data = [
        ":runner",
        "//fuzz/runner/toy:all_campaign",
        "//fuzz/runner/toy:all_planted",
        "//fuzz/runner/toy:all_sources",
    ],
    tags = FUZZ_TAGS,
)
