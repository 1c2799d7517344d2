"""Macros that pair a scenario program with the CUnit driver. See harness/scenario.h."""

load("//allocator:defs.bzl", "C_COPTS")

LIBRARY = "//allocator:libbuddyheap.so"

def scenarios(name, deps = [], topic = None):
    """Compiles TOPIC.c, by default NAME.c, once for all the programs that run its scenarios."""
    native.cc_library(
        name = name,
        srcs = [(topic or name) + ".c"],
        copts = C_COPTS + ["-fno-builtin"],
        linkstatic = True,
        deps = deps + ["//tests/contract/harness:scenario_nolto"],
        alwayslink = True,
    )

def scenario_test(name, program, env = {}, data = [], tags = []):
    """Runs each case of a scenario program as a CUnit test."""
    native.cc_test(
        name = name,
        size = "medium",
        data = data + [program],
        env = dict(env, SCENARIO_PROGRAM = "$(rootpath %s)" % program),
        linkstatic = True,
        tags = tags,
        deps = ["//tests/contract/harness:driver_nolto"],
    )

def linked_test(name, env = {}, data = [], tags = [], **kwargs):
    """NAME_test, for a cc_binary made of `kwargs`."""
    native.cc_binary(name = name + "_program", tags = tags, **kwargs)
    scenario_test(name + "_test", name + "_program", env, data, tags)

def preloaded_test(name, deps = [], env = {}, data = [], tags = []):
    """NAME_test, which runs the scenarios in NAME.c with the shared library preloaded."""
    scenarios(name, deps)
    linked_test(
        name,
        data = data + [LIBRARY],
        env = dict(env, SCENARIO_PRELOAD = "$(rootpath %s)" % LIBRARY),
        tags = tags,
        deps = [name],
    )
