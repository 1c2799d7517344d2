package(default_visibility = ["//visibility:public"])

config_setting(
    name = "clang",
    flag_values = {"@bazel_tools//tools/cpp:compiler": "clang"},
)

# Link-time optimisation needs lld, so .bazelrc asks for it and other workspaces may.
config_setting(
    name = "thin_lto",
    define_values = {"buddyheap_lto": "thin"},
    flag_values = {"@bazel_tools//tools/cpp:compiler": "clang"},
)

# For other workspaces: the whole library, for cc_binary's `malloc` or `deps`.
alias(
    name = "buddyheap",
    actual = "//allocator/dist:buddyheap",
)

# Heaps, pools and regions, leaving the program's malloc alone.
alias(
    name = "nomalloc",
    actual = "//allocator/dist:buddyheap-nomalloc",
)

genrule(
    name = "dist",
    srcs = [
        "//allocator/dist:contents",
        "//allocator/dist:pack.sh",
    ],
    outs = ["buddyheap.tar.gz"],
    cmd = "$(location //allocator/dist:pack.sh) $@ $(locations //allocator/dist:contents)",
    tags = ["native_only"],
)

sh_binary(
    name = "install",
    srcs = ["//allocator/dist:install.sh"],
    args = ["$(rootpath :dist)"],
    data = [":dist"],
    tags = ["native_only"],
)
