# The layers, from the bottom up. Each depends only on those before it.
load("//allocator:defs.bzl", "bh_binary", "bh_library")

package(default_visibility = [":internal"])

# The core is for every package above it. Each of those names the ones above itself that may use it.
package_group(
    name = "internal",
    includes = [":tests"],
    packages = ["//allocator/..."],
)

package_group(
    name = "tests",
    packages = [
        "//",
        "//fuzz/...",
        "//tests/...",
    ],
)

bh_library(
    name = "base",
    hdrs = [
        "base.h",
        "bitmap.h",
        "probe.h",
    ],
)

bh_library(
    name = "os",
    hdrs = ["os.h"],
    deps = [":base"],
)

bh_library(
    name = "os_linux",
    srcs = [
        "cgroup.c",
        "os_linux.c",
    ],
    hdrs = [
        "cgroup.h",
        "os_linux.h",
    ],
    deps = [":os"],
)

bh_library(
    name = "lock",
    srcs = ["lock.c"],
    hdrs = ["lock.h"],
    deps = [":os"],
)

bh_library(
    name = "mistake",
    srcs = ["mistake.c"],
    hdrs = ["mistake.h"],
    deps = [":os"],
)

bh_library(
    name = "size_class",
    srcs = ["size_class.c"],
    hdrs = ["size_class.h"],
    deps = [":base"],
)

bh_library(
    name = "extents",
    srcs = [
        "extents.c",
        "index.c",
    ],
    hdrs = [
        "extents.h",
        "index.h",
    ],
    deps = [
        ":mistake",
        ":size_class",
    ],
)

bh_library(
    name = "arena",
    srcs = [
        "arena.c",
        "space.c",
    ],
    hdrs = [
        "arena.h",
        "space.h",
    ],
    deps = [
        ":extents",
        ":lock",
    ],
)

bh_library(
    name = "buddy",
    srcs = ["buddy.c"],
    hdrs = ["buddy.h"],
    deps = [":arena"],
)

bh_library(
    name = "density",
    srcs = ["density.c"],
    hdrs = ["density.h"],
    deps = [":os"],
)

bh_library(
    name = "lane",
    hdrs = ["lane.h"],
    deps = [":base"],
)

bh_library(
    name = "slab",
    srcs = ["slab.c"],
    hdrs = ["slab.h"],
    deps = [
        ":buddy",
        ":lane",
    ],
)

bh_library(
    name = "fit",
    srcs = ["fit.c"],
    hdrs = ["fit.h"],
    deps = [
        ":buddy",
        ":lane",
    ],
)

bh_library(
    name = "huge",
    srcs = ["huge.c"],
    hdrs = ["huge.h"],
    deps = [
        ":arena",
        ":density",
    ],
)

bh_library(
    name = "zone",
    srcs = [
        "inspect.c",
        "purge.c",
        "supply.c",
        "zone.c",
    ],
    hdrs = [
        "depot.h",
        "inspect.h",
        "purge.h",
        "supply.h",
        "zone.h",
    ],
    deps = [
        ":density",
        ":fit",
        ":slab",
    ],
)

bh_library(
    name = "heap",
    srcs = ["heap.c"],
    hdrs = ["heap.h"],
    deps = [
        ":huge",
        ":zone",
    ],
)

bh_library(
    name = "free_list",
    hdrs = ["free_list.h"],
    deps = [":base"],
)

bh_library(
    name = "cache",
    srcs = [
        "background.c",
        "cache.c",
        "caches.c",
    ],
    hdrs = [
        "background.h",
        "cache.h",
        "caches.h",
    ],
    deps = [
        ":free_list",
        ":heap",
    ],
)

bh_library(
    name = "instance",
    srcs = [
        "instance.c",
        "request.c",
    ],
    hdrs = [
        "instance.h",
        "request.h",
    ],
    deps = [":cache"],
)

# For cc_binary(malloc = ...).
bh_library(
    name = "malloc",
    srcs = ["malloc.c"],
    # The compiler must not turn these functions into calls to each other.
    copts = [
        "-fno-builtin-malloc",
        "-fno-builtin-calloc",
        "-fno-builtin-free",
        "-fno-builtin-realloc",
    ],
    variants = [
        "opt",
        "nolto",
    ],
    visibility = ["//visibility:public"],
    deps = [
        "//allocator/api",
        "//allocator/observe/interface",
        "//allocator/pools",
        "//allocator/process:calls",
        "//allocator/process:report",
    ],
    alwayslink = True,
)

bh_binary(
    name = "libbuddyheap.so",
    # Its code must outlive dlclose, for the blocks and the thread-exit hook that point into it.
    linkopts = [
        "-Wl,--as-needed",
        "-Wl,-z,nodelete",
        "-Wl,-Bsymbolic-functions",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [":malloc"],
)
