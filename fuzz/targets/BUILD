load("//fuzz:defs.bzl", "FUZZ_TAGS", "fuzz_package_targets", "fuzz_target")

package(default_visibility = ["//fuzz:__subpackages__"])

[fuzz_target(
    name = layer,
    srcs = [layer + ".c"],
    deps = [
        "//allocator:" + layer,
        "//fuzz/harness:ground",
    ],
) for layer in [
    "buddy",
    "slab",
    "fit",
]]

[fuzz_target(
    name = name,
    srcs = [name + ".c"],
    test_runs = 300,
    deps = ["//fuzz/harness:subject"],
) for name in [
    "heap",
    "mistakes",
    "damage",
]]

fuzz_target(
    name = "concurrent",
    srcs = ["concurrent.c"],
    core = "//fuzz/harness:preemptible_objects",
    test_runs = 300,
    deps = ["//fuzz/harness:subject"],
)

fuzz_target(
    name = "options",
    srcs = ["options.c"],
    dictionary = "options.dict",
    max_input_bytes = 1024,
    text = True,
    deps = ["//allocator/process:options"],
)

fuzz_target(
    name = "cgroup",
    srcs = ["cgroup.c"],
    copts = ["-Dsyscall=fake_syscall"],
    dictionary = "cgroup.dict",
    max_input_bytes = 4096,
    text = True,
    deps = ["//allocator:os_linux"],
)

fuzz_target(
    name = "malloc",
    srcs = ["malloc.c"],
    preload = "//allocator:libbuddyheap.so",
    sanitizers = False,
    deps = ["//fuzz/harness:model"],
)

# Other allocators test the model.
[sh_test(
    name = "malloc_on_%s_test" % name,
    size = "small",
    srcs = ["//fuzz:target_test.sh"],
    args = [
        "--preload=" + library,
        "$(rootpath malloc)",
        "-runs=1000",
        "-max_len=2048",
    ],
    data = [
        "malloc",
        "//fuzz/corpus",
    ],
    tags = FUZZ_TAGS,
) for name, library in [
    ("glibc", "libc.so.6"),
    ("jemalloc", "libjemalloc.so.2"),
]]

# This stays last: it gathers the targets above.
fuzz_package_targets(name = "fuzz_targets")
