load(":defs.bzl", "FUZZ_TAGS", "fuzz_command")

exports_files(["target_test.sh"])

fuzz_command(
    name = "campaign",
    manifest = "//fuzz/targets:all_campaign",
)

fuzz_command(
    name = "replay",
    manifest = "//fuzz/targets:all_replay",
)

fuzz_command(
    name = "refresh_corpus",
    manifest = "//fuzz/targets:all_replay",
)

fuzz_command(
    name = "planted",
    args = ["--bugs=$(rootpath planted.toml)"],
    data = ["planted.toml"],
    manifest = "//fuzz/targets:all_planted",
)

fuzz_command(
    name = "oss_fuzz",
    manifest = "//fuzz/targets:all_sources",
)

sh_test(
    name = "planted_test",
    size = "small",
    srcs = ["//fuzz/runner:planted.py"],
    args = [
        "--manifest=$(rootpath //fuzz/targets:all_sources)",
        "--bugs=$(rootpath planted.toml)",
        "--check",
    ],
    data = [
        "planted.toml",
        "//fuzz/runner",
        "//fuzz/targets:all_sources",
    ],
    tags = FUZZ_TAGS,
)
