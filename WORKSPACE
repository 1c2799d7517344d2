workspace(name = "buddyheap")

# Bazel would download these on start-up. Stand-ins let the project build with no network.
[
    local_repository(
        name = name,
        path = "third_party/offline",
    )
    for name in [
        "bazel_skylib",
        "remote_coverage_tools",
        "rules_cc",
        "rules_java",
        "rules_python",
        "rules_shell",
    ]
]
