# What gets installed. Each library comes with the malloc family, and as "nomalloc" without it.
load("//allocator:defs.bzl", "bh_binary", "bh_library", "variant_label")
load(":archive.bzl", "sealed_archive")

package(default_visibility = ["//allocator:tests"])

# Raise it with any change that breaks programs that are already linked.
ABI_VERSION = "0"

bh_library(
    name = "buddyheap-nomalloc",
    visibility = ["//visibility:public"],
    deps = [
        "//allocator/api",
        "//allocator/observe/interface",
        "//allocator/pools",
    ],
)

bh_library(
    name = "buddyheap",
    variants = [
        "opt",
        "nolto",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":buddyheap-nomalloc",
        "//allocator:malloc",
    ],
)

LIBRARIES = {
    "buddyheap": "static",
    "buddyheap-nomalloc": "static_nomalloc",
}

[
    sealed_archive(
        name = target,
        out = "lib%s.a" % library,
        library = variant_label(library, "nolto"),
        tags = ["native_only"],
        visibility = ["//visibility:public"],
    )
    for library, target in LIBRARIES.items()
]

# Not -Bsymbolic: under ASan, their own calls to malloc must reach ASan's.
[
    bh_binary(
        name = "lib%s.so.%s" % (library, ABI_VERSION),
        linkopts = [
            "-Wl,-soname,lib%s.so.%s" % (library, ABI_VERSION),
            "-Wl,--as-needed",
            "-Wl,-z,nodelete",
        ],
        linkshared = True,
        tags = ["native_only"],
        deps = [library],
    )
    for library in LIBRARIES
]

filegroup(
    name = "contents",
    srcs = glob([
        "*.3",
        "*.cmake",
        "*.pc",
    ]) + LIBRARIES.values() + ["lib%s.so.%s" % (library, ABI_VERSION) for library in LIBRARIES] + [
        "//allocator/cli:buddyheap",
        "//allocator/cli:buddyheap.1",
        "//allocator/include:headers",
    ],
    tags = ["native_only"],
)

exports_files([
    "install.sh",
    "pack.sh",
])
