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
