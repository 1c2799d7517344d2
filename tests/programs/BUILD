# Real programs must print the same on buddyheap as on glibc.
# The full sizes are manual: bazel test //tests/programs:full

# program: (short size, full size, what it reads)
PROGRAMS = {
    "clang": (
        3,
        1000,
        ["//tests/support:allocator_sources"],
    ),
    "git": (300, 10000, []),
    "python": (
        10000,
        300000,
        ["json_threads.py"],
    ),
    "redis": (10000, 1000000, []),
    "sqlite": (
        50000,
        1000000,
        ["indexed_table.sql"],
    ),
}

[
    sh_test(
        name = program + suffix,
        size = "large" if tags else "small",
        srcs = ["same_output.sh"],
        args = [
            "$(rootpath //allocator:libbuddyheap.so)",
            "$(rootpath %s.sh)" % program,
            str(size),
        ],
        data = inputs + [
            program + ".sh",
            "//allocator:libbuddyheap.so",
        ],
        tags = tags + ["native_only"],
    )
    for program, (short_size, full_size, inputs) in PROGRAMS.items()
    for suffix, size, tags in [
        ("_test", short_size, []),
        (
            "_full_test",
            full_size,
            ["manual"],
        ),
    ]
]

test_suite(
    name = "full",
    tags = ["manual"],
    tests = [program + "_full_test" for program in PROGRAMS],
)

exports_files(glob(
    ["*"],
    exclude = ["BUILD"],
))
