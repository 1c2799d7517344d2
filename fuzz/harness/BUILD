load("//allocator:defs.bzl", "bh_library", "bh_test")
load("//fuzz:defs.bzl", "FUZZ_TAGS")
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

bh_library(
    name = "ground",
    srcs = ["ground.c"],
    hdrs = ["ground.h"],
    deps = [
        "//allocator:buddy",
        "//fuzz:fake_os",
    ],
)

bh_library(
    name = "threads",
    srcs = ["threads.c"],
    hdrs = [
        "preempt.h",
        "threads.h",
    ],
    tags = FUZZ_TAGS,
    deps = [
        ":report",
        "//fuzz:fake_os",
    ],
)

bh_library(
    name = "subject",
    srcs = [
        "audit.c",
        "subject.c",
        "subject_ops.c",
    ],
    hdrs = [
        "audit.h",
        "subject.h",
        "subject_ops.h",
    ],
    tags = FUZZ_TAGS,
    deps = [
        ":model",
        ":threads",
        "//allocator/observe:usage",
        "//allocator/process:options",
    ],
)

# Only the code under test should guide the engines.
fuzz_objects(
    name = "objects",
    feedback = False,
    libraries = [
        ":model",
        ":mutator",
        ":threads",
    ],
)

# The fast paths are inline, so the subject counts as code under test.
fuzz_objects(
    name = "allocator_objects",
    libraries = [
        ":ground",
        ":subject",
    ],
    tags = FUZZ_TAGS,
)

fuzz_objects(
    name = "preemptible_objects",
    copts = ["-DFUZZ_PREEMPT"],
    libraries = [":subject"],
    prelude = "preempt.h",
    tags = FUZZ_TAGS,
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
