"""A static library of one object, in which only the exported names are global."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")

# The base of the USDT probes is hidden, but must merge with that of the program's own probes.
# The hook that musl's fork calls is hidden too, and must be seen by libc.a.
_COMMAND = """
set -eu
object="${output%.a}.o"
"$ld" -r -o "$object" --whole-archive "$@"
"$objcopy" --localize-hidden "$object"
"$objcopy" --globalize-symbol=_.stapsdt.base --globalize-symbol=__malloc_atfork "$object"
"$objcopy" --weaken-symbol=_.stapsdt.base --weaken-symbol=__malloc_atfork "$object"
"$ar" rcsD "$output" "$object"
rm "$object"
"""

def _sealed_archive_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    archives = [
        library.pic_static_library or library.static_library
        for linker_input in ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list()
        for library in linker_input.libraries
    ]
    ctx.actions.run_shell(
        inputs = depset(archives, transitive = [toolchain.all_files]),
        outputs = [ctx.outputs.out],
        command = _COMMAND,
        arguments = [archive.path for archive in archives],
        env = {
            "PATH": "/usr/bin:/bin",
            "ar": toolchain.ar_executable,
            "ld": toolchain.ld_executable,
            "objcopy": toolchain.objcopy_executable,
            "output": ctx.outputs.out.path,
        },
        mnemonic = "SealArchive",
    )

sealed_archive = rule(
    implementation = _sealed_archive_impl,
    attrs = {
        "library": attr.label(providers = [CcInfo], doc = "Compiled to machine code, not for LTO."),
        "out": attr.output(),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)
