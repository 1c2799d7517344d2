load("//allocator:defs.bzl", "bh_library", "bh_test")
load("//fuzz:rules.bzl", "fuzz_objects")

package(default_visibility = [
    "//fuzz:__subpackages__",
    "//tests:__subpackages__",
])

bh_library(
    name = "report",
    srcs = ["report.c"],
    hdrs = ["report.h"],
)

bh_library(
    name = "input",
    srcs = ["input.c"],
    hdrs = [
        "input.h",
        "target.h",
    ],
    deps = [":report"],
)

bh_library(
    name = "mutator",
    srcs = ["mutator.c"],
    hdrs = ["mutator.h"],
    deps = [":input"],
)

bh_library(
    name = "live_set",
    srcs = ["live_set.c"],
    hdrs = ["live_set.h"],
    deps = [":report"],
)

bh_library(
    name = "contents",
    srcs = ["contents.c"],
    hdrs = ["contents.h"],
    deps = [":report"],
)

bh_library(
    name = "model",
    srcs = [
        "differences.c",
        "model.c",
        "model_ops.c",
    ],
    hdrs = [
        "differences.h",
        "model.h",
        "model_ops.h",
    ],
    deps = [
        ":contents",
        ":input",
        ":live_set",
        ":report",
    ],
)

# Only the code under test should guide the engines.
fuzz_objects(
    name = "objects",
    feedback = False,
    libraries = [
        ":model",
        ":mutator",
        "//fuzz:fake_os",
    ],
)

fuzz_objects(
    name = "allocator_objects",
    libraries = [
        "//allocator/process:options",
        "//allocator/process:usage",
    ],
)

bh_test(
    name = "input_test",
    srcs = ["input_test.c"],
    variants = ["opt"],
    deps = [
        ":input",
        ":mutator",
    ],
)

bh_test(
    name = "model_test",
    srcs = ["model_test.c"],
    variants = ["opt"],
    deps = [":model"],
)
