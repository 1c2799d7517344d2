load(":defs.bzl", "LIBRARY", "linked_test", "preloaded_test", "scenario_test", "scenarios")

package(default_visibility = ["//tests:__subpackages__"])

# Topics that hold with any C library and under an emulator.
PORTABLE = [
    "alignment",
    "blocks",
    "fork",
    "lifecycle",
    "mistakes",
]

[preloaded_test(name = topic) for topic in PORTABLE + ["glibc_extensions"]]

[preloaded_test(
    name = topic,
    tags = ["native_only"],
) for topic in [
    "address_space",
    "giving_back",
    "refused_calls",
    "reuse",
    "threads_and_signals",
]]

[preloaded_test(
    name = topic,
    deps = [":shared_library"],
) for topic in [
    "limit",
    "options",
    "owners",
]]

cc_library(
    name = "shared_library",
    srcs = [LIBRARY],
    deps = ["//allocator/include"],
)

preloaded_test(
    name = "loader",
    data = [":plugin.so"],
    env = {"PLUGIN": "$(rootpath :plugin.so)"},
)

cc_binary(
    name = "plugin.so",
    srcs = ["plugin.c"],
    linkshared = True,
)

scenarios(
    name = "dlclose_scenarios",
    topic = "dlclose",
)

linked_test(
    name = "dlclose",
    data = [LIBRARY],
    env = {"LIBRARY": "$(rootpath %s)" % LIBRARY},
    deps = [":dlclose_scenarios"],
)

sh_test(
    name = "exports_test",
    size = "small",
    srcs = ["exports_test.sh"],
    args = [
        "$(rootpath %s)" % LIBRARY,
        "$(rootpath //allocator/dist:libbuddyheap.a)",
    ],
    data = [
        LIBRARY,
        "//allocator/dist:libbuddyheap.a",
    ],
    tags = ["native_only"],
)

linked_test(
    name = "malloc_attribute",
    malloc = "//allocator:malloc",
    deps = [
        "glibc_extensions",
        "lifecycle",
    ],
)

cc_library(
    name = "static_library",
    srcs = ["//allocator/dist:libbuddyheap.a"],
    tags = ["native_only"],
)

linked_test(
    name = "static_glibc",
    features = ["fully_static_link"],
    tags = ["native_only"],
    deps = PORTABLE + [
        "glibc_extensions",
        ":static_library",
    ],
)

genrule(
    name = "static_musl_program",
    srcs = [topic + ".c" for topic in PORTABLE] + [
        "//allocator/dist:libbuddyheap.a",
        "//tests/contract/harness:scenario_sources",
    ],
    outs = ["static_musl"],
    cmd = "musl-gcc -static -std=gnu11 -D_GNU_SOURCE -fno-builtin -I. -o $@ " +
          "$$(printf '%s\\n' $(SRCS) | grep '\\.c$$') $(location //allocator/dist:libbuddyheap.a)",
    tags = ["native_only"],
)

scenario_test(
    name = "static_musl_test",
    program = ":static_musl",
    tags = ["native_only"],
)
