# Targets for the interfaces beyond the malloc family.
load("//fuzz:defs.bzl", "fuzz_package_targets")

package(default_visibility = ["//fuzz:__subpackages__"])

# This stays last: it gathers the targets above.
fuzz_package_targets(name = "fuzz_targets")
