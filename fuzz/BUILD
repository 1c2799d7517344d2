load("//allocator:defs.bzl", "bh_library", "bh_test")
load(":defs.bzl", "FUZZ_TAGS", "fuzz_command", "fuzz_manifests")

exports_files(["target_test.sh"])

bh_library(
    name = "fake_os",
    srcs = [
        "fake_os.c",
        "fake_os_ops.c",
    ],
    hdrs = [
        "fake_os.h",
        "fake_os_ops.h",
    ],
    visibility = ["//allocator:internal"],
    deps = [
        "//allocator:os",
        "//fuzz/harness:input",
        "//fuzz/harness:live_set",
        "//fuzz/harness:report",
    ],
)

bh_test(
    name = "fake_os_test",
    srcs = ["fake_os_test.c"],
    variants = ["opt"],
    deps = [":fake_os"],
)

fuzz_manifests(
    name = "all",
    targets = [
        "//fuzz/api:fuzz_targets",
        "//fuzz/api/library:fuzz_targets",
        "//fuzz/api/observe:fuzz_targets",
        "//fuzz/api/pools:fuzz_targets",
        "//fuzz/targets:fuzz_targets",
    ],
)

fuzz_command(
    name = "campaign",
    manifest = ":all_campaign",
)

fuzz_command(
    name = "replay",
    manifest = ":all_replay",
)

fuzz_command(
    name = "refresh_corpus",
    manifest = ":all_replay",
)

fuzz_command(
    name = "planted",
    args = ["--bugs=$(rootpath planted.toml)"],
    data = ["planted.toml"],
    manifest = ":all_planted",
)

fuzz_command(
    name = "oss_fuzz",
    manifest = ":all_sources",
)

sh_test(
    name = "planted_test",
    size = "small",
    srcs = ["//fuzz/runner:planted.py"],
    args = [
        "--manifest=$(rootpath :all_sources)",
        "--bugs=$(rootpath planted.toml)",
        "--check",
    ],
    data = [
        "planted.toml",
        ":all_sources",
        "//fuzz/runner",
    ],
    tags = FUZZ_TAGS,
)
