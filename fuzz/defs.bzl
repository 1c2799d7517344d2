"""Macros that declare fuzz targets."""

load("//allocator:defs.bzl", "bh_library")
load(":rules.bzl", "fuzz_binaries", "fuzz_group", "fuzz_manifest")

# Fuzzers are built by clang for this machine, whatever the configuration.
FUZZ_TAGS = ["clang_only", "native_only"]

def fuzz_target(
        name,
        srcs,
        deps = [],
        core = "//fuzz/harness:allocator_objects",
        text = False,
        sanitizers = True,
        dictionary = None,
        max_input_bytes = 2048,
        test_runs = 1000,
        **kwargs):
    """Declares one fuzz target, whose source defines what harness/target.h declares.

    | target          | what it is                                            |
    |-----------------|-------------------------------------------------------|
    | `name`          | the libFuzzer binary                                  |
    | `name_afl`      | the AFL++ persistent-mode binary, built on demand     |
    | `name_coverage` | the binary for llvm-cov, built on demand              |
    | `name_test`     | replays corpus/`name`, then fuzzes from a fixed seed  |

    Args:
      name: also names the corpus folder.
      srcs: the target's own sources.
      deps: bh_library targets. The harness's input and report are always there.
      core: the fuzz_objects that has the allocator compiled. The target compiles what that lacks.
      text: the input is text for a parser, not 8-byte records.
      sanitizers: False leaves out ASan and UBSan, so that the process keeps its own malloc.
      dictionary: words for the engines to insert.
      max_input_bytes: the longest input that the engines make.
      test_runs: how many inputs the seeded run tries.
      **kwargs: `copts` for what the target compiles itself, `linkopts`, and `preload`, a library
        that campaigns load into it.
    """
    bh_library(
        name = name + "_library",
        srcs = srcs,
        variants = ["opt"],
        tags = FUZZ_TAGS,
        deps = depset(deps + ["//fuzz/harness:input", "//fuzz/harness:report"]).to_list(),
    )
    fuzz_binaries(
        name = name,
        libraries = [name + "_library"] + ([] if text else ["//fuzz/harness:mutator"]),
        objects = ["//fuzz/harness:objects", core] if sanitizers else [],
        sanitizers = sanitizers,
        dictionary = dictionary,
        max_input_bytes = max_input_bytes,
        record_bytes = 1 if text else 8,
        tags = FUZZ_TAGS,
        **kwargs
    )
    for build in ["afl", "coverage"]:
        native.filegroup(name = name + "_" + build, srcs = [name], output_group = build, tags = ["manual"])
    preload = [kwargs["preload"]] if "preload" in kwargs else []
    words = [dictionary] if dictionary else []
    native.sh_test(
        name = name + "_test",
        size = "small",
        srcs = ["//fuzz:target_test.sh"],
        args = ["--preload=$(rootpath %s)" % label for label in preload] +
               ["$(rootpath %s)" % name, "-runs=%d" % test_runs, "-max_len=%d" % max_input_bytes] +
               ["-dict=$(rootpath %s)" % label for label in words],
        data = [name, "//fuzz/corpus"] + preload + words,
        tags = FUZZ_TAGS,
    )

def fuzz_package_targets(name):
    """Gathers every fuzz target that is declared above it in this package."""
    targets = [rule["name"] for rule in native.existing_rules().values() if rule["kind"] == "fuzz_binaries"]
    fuzz_group(name = name, targets = targets, tags = ["manual"])

def fuzz_manifests(name, targets, **kwargs):
    """Declares `name`_campaign, _replay, _planted and _sources: what each runner needs.

    Args:
      name: the manifests' prefix.
      targets: fuzz_package_targets labels.
      **kwargs: common attributes.
    """
    common = dict(kwargs, targets = targets, tags = ["manual"])
    corpus = ["//fuzz/corpus"]
    fuzz_manifest(name = name + "_campaign", builds = ["libfuzzer", "afl", "coverage"], data = corpus, **common)
    fuzz_manifest(name = name + "_replay", builds = ["libfuzzer"], **common)
    fuzz_manifest(name = name + "_planted", builds = ["libfuzzer"], with_objects = True, **common)
    fuzz_manifest(name = name + "_sources", data = corpus, **common)

def fuzz_command(name, manifest, args = [], data = []):
    """Declares runner/`name`.py for `bazel run`. It is manual, since it builds every target it may need."""
    native.sh_binary(
        name = name,
        srcs = ["//fuzz/runner:%s.py" % name],
        args = ["--manifest=$(rootpath %s)" % manifest] + args,
        data = [manifest, "//fuzz/runner"] + data,
        tags = ["manual"],
    )
