load("//allocator:defs.bzl", "bh_binary")

EXAMPLES = {
    "kv_daemon": [],
    "lua_heap": ["-llua5.4"],
    "sqlite_heap": ["-lsqlite3"],
    "zlib_heap": ["-lz"],
}

# On the archive, which is built anyway, so that each example costs one compilation and a quick link.
[
    bh_binary(
        name = name,
        srcs = [
            name + ".c",
            "//allocator/dist:static",
        ],
        linkopts = libraries,
        tags = ["native_only"],
        deps = ["//allocator/include"],
    )
    for name, libraries in EXAMPLES.items()
]

sh_test(
    name = "examples_test",
    size = "small",
    srcs = ["examples_test.py"],
    data = EXAMPLES.keys(),
    tags = ["native_only"],
)
