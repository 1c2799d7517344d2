"""Rules that build ordinary cc_library sources for libFuzzer, for AFL++ and for coverage.

They run the compilers themselves, because one Bazel C toolchain cannot be both clang and
afl-clang-fast. An object is compiled only when a binary that is asked for needs it.
"""

_SourcesInfo = provider("What a cc_library and all below it are made of.", fields = ["units", "linkopts"])
_ObjectsInfo = provider("Compiled sources.", fields = ["by_source"])
_TargetInfo = provider("A fuzz target.", fields = ["settings", "binaries", "objects", "dictionary", "preload", "linker"])
_GroupInfo = provider("Fuzz targets.", fields = ["targets"])

_COMPILERS = {"afl": "afl-clang-fast", "coverage": "clang", "libfuzzer": "clang"}
_ENV = {"AFL_QUIET": "1", "PATH": "/bin:/usr/bin:/usr/local/bin"}
_SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
_PROFILE = ["-fprofile-instr-generate", "-fcoverage-mapping"]

# These come after a library's own flags, and override them.
_DEBUGGABLE = ["-O1", "-gline-tables-only", "-fno-lto", "-fno-omit-frame-pointer", "-U_FORTIFY_SOURCE"]

# Tracing comparisons halves the speed, and addresses, which most of them compare, are noise.
_FEEDBACK = ["-fsanitize=fuzzer-no-link", "-fno-sanitize-coverage=trace-cmp,stack-depth"]

def _collect_sources(target, ctx):
    below = [dep[_SourcesInfo] for dep in getattr(ctx.rule.attr, "deps", [])]
    context = target[CcInfo].compilation_context
    flags = ["-D" + define for define in context.defines.to_list() + context.local_defines.to_list()]
    flags += ["-iquote" + folder for folder in context.quote_includes.to_list()]
    flags += ["-I" + folder for folder in context.includes.to_list() + context.system_includes.to_list()]
    flags += getattr(ctx.rule.attr, "copts", [])
    units = [
        struct(source = source, headers = context.headers, flags = tuple(flags))
        for source in getattr(ctx.rule.files, "srcs", [])
        if source.extension == "c"
    ]
    linkopts = [flag for flag in getattr(ctx.rule.attr, "linkopts", []) if flag.startswith(("-l", "-Wl,"))]
    return [_SourcesInfo(
        units = depset(units, transitive = [info.units for info in below]),
        linkopts = depset(linkopts, transitive = [info.linkopts for info in below]),
    )]

_sources_aspect = aspect(_collect_sources, attr_aspects = ["deps"])

def _instrumentation(ctx, build):
    if build == "coverage":
        return _PROFILE
    feedback = _FEEDBACK if build == "libfuzzer" and ctx.attr.feedback else []
    return (_SANITIZERS if ctx.attr.sanitizers else []) + feedback

def _run(ctx, command, output, inputs):
    ctx.actions.run_shell(
        command = 'exec "$@"',
        arguments = command + ["-o", output.path],
        inputs = inputs,
        outputs = [output],
        env = _ENV,
        mnemonic = "FuzzBuild",
    )

def _compile(ctx, unit):
    flags = list(unit.flags) + _DEBUGGABLE + ctx.attr.copts
    if ctx.file.prelude:
        flags += ["-include", ctx.file.prelude.path]
        unit = struct(source = unit.source, headers = depset([ctx.file.prelude], transitive = [unit.headers]))
    files = {}
    for build in _COMPILERS:
        compiler = _COMPILERS[build] if ctx.attr.feedback else "clang"
        files[build] = ctx.actions.declare_file("%s.objects/%s/%s.o" % (ctx.label.name, build, unit.source.path))
        command = [compiler] + _instrumentation(ctx, build) + flags + ["-c", unit.source.path]

        # A stable folder name, so that coverage names each source by its path in the workspace.
        _run(ctx, command + ["-ffile-compilation-dir=."], files[build], depset([unit.source], transitive = [unit.headers]))
    return struct(unit = unit, flags = flags, instrumentation = _instrumentation(ctx, "libfuzzer"), files = files)

def _units(libraries):
    return depset(transitive = [library[_SourcesInfo].units for library in libraries]).to_list()

_COMPILE_ATTRS = {
    "copts": attr.string_list(doc = "More flags for each source compiled here."),
    "feedback": attr.bool(default = True, doc = "Whether the code's branches guide the engines."),
    "libraries": attr.label_list(aspects = [_sources_aspect], providers = [CcInfo]),
    "prelude": attr.label(allow_single_file = True, doc = "A header to include ahead of each source compiled here."),
    "sanitizers": attr.bool(default = True, doc = "Whether ASan and UBSan are on."),
}

def _fuzz_objects(ctx):
    return [_ObjectsInfo(by_source = {unit.source: _compile(ctx, unit) for unit in _units(ctx.attr.libraries)})]

fuzz_objects = rule(
    _fuzz_objects,
    attrs = _COMPILE_ATTRS,
    doc = "The sources of `libraries` and all below them, compiled once for the targets that share them.",
)

def _fuzz_binaries(ctx):
    shared = {}
    for objects in reversed(ctx.attr.objects):
        shared.update(objects[_ObjectsInfo].by_source)
    objects = [shared.get(unit.source) or _compile(ctx, unit) for unit in _units(ctx.attr.libraries)]
    linkopts = depset(transitive = [library[_SourcesInfo].linkopts for library in ctx.attr.libraries]).to_list()
    linkopts += ["-pthread"] + ctx.attr.linkopts
    binaries, linkers = {}, {}
    for build, compiler in _COMPILERS.items():
        binaries[build] = ctx.actions.declare_file(ctx.label.name + ("" if build == "libfuzzer" else "." + build))
        runtime = _PROFILE if build == "coverage" else _SANITIZERS if ctx.attr.sanitizers else []
        linkers[build] = [compiler, "-fuse-ld=lld", "-fsanitize=fuzzer"] + runtime
        files = [compiled.files[build] for compiled in objects]
        _run(ctx, linkers[build] + [file.path for file in files] + linkopts, binaries[build], files)
    settings = {
        "dictionary": ctx.file.dictionary.path if ctx.file.dictionary else None,
        "linkopts": linkopts,
        "max_input_bytes": ctx.attr.max_input_bytes,
        "name": ctx.label.name,
        "preload": ctx.file.preload.path if ctx.file.preload else None,
        "record_bytes": ctx.attr.record_bytes,
        "sanitizers": ctx.attr.sanitizers,
    }
    return [
        DefaultInfo(executable = binaries["libfuzzer"]),
        OutputGroupInfo(**{build: depset([binary]) for build, binary in binaries.items()}),
        _TargetInfo(
            settings = settings,
            binaries = binaries,
            objects = objects,
            dictionary = ctx.files.dictionary,
            preload = ctx.files.preload,
            linker = linkers["libfuzzer"],
        ),
    ]

fuzz_binaries = rule(
    _fuzz_binaries,
    attrs = dict(
        _COMPILE_ATTRS,
        dictionary = attr.label(allow_single_file = True),
        linkopts = attr.string_list(),
        max_input_bytes = attr.int(),
        objects = attr.label_list(providers = [_ObjectsInfo]),
        preload = attr.label(allow_single_file = True),
        record_bytes = attr.int(),
    ),
    executable = True,
    doc = "The libFuzzer binary, with the others as output groups. Declare it with fuzz_target().",
)

def _fuzz_group(ctx):
    return [_GroupInfo(targets = [target[_TargetInfo] for target in ctx.attr.targets])]

fuzz_group = rule(
    _fuzz_group,
    attrs = {"targets": attr.label_list(providers = [_TargetInfo])},
    doc = "Targets under one label. Declare it with fuzz_package_targets().",
)

def _fuzz_manifest(ctx):
    targets, files, sources = [], [], []
    for info in [info for group in ctx.attr.targets for info in group[_GroupInfo].targets]:
        files += [info.binaries[build] for build in ctx.attr.builds] + info.dictionary
        files += info.preload if ctx.attr.builds else []
        files += [compiled.files["libfuzzer"] for compiled in info.objects if ctx.attr.with_objects]
        sources += [depset([compiled.unit.source], transitive = [compiled.unit.headers]) for compiled in info.objects]
        units = [{
            "flags": compiled.flags,
            "instrumentation": compiled.instrumentation,
            "object": compiled.files["libfuzzer"].path,
            "source": compiled.unit.source.path,
        } for compiled in info.objects]
        binaries = {build: info.binaries[build].path for build in ctx.attr.builds}
        targets.append(dict(info.settings, binaries = binaries, linker = info.linker, units = units))
    files = depset(files + ctx.files.data, transitive = sources)
    manifest = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(manifest, json.encode({
        "files": {file.path: file.short_path for file in files.to_list()},
        "targets": targets,
    }))
    return [DefaultInfo(files = depset([manifest]), runfiles = ctx.runfiles([manifest], transitive_files = files))]

fuzz_manifest = rule(
    _fuzz_manifest,
    attrs = {
        "builds": attr.string_list(doc = "Which binaries to build: libfuzzer, afl, coverage."),
        "data": attr.label_list(allow_files = True),
        "targets": attr.label_list(providers = [_GroupInfo]),
        "with_objects": attr.bool(doc = "Whether to bring libFuzzer's objects, for relinking."),
    },
    doc = "Describes targets to the programs in runner/, in JSON, and brings their files along.",
)
