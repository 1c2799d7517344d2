"""Macros that build C code once per variant, so that a plain `bazel test //...` runs the sanitizers too.

| variant | target       | build                                                     |
|---------|--------------|-----------------------------------------------------------|
| opt     | `name`       | optimised, with thin LTO where //:thin_lto holds          |
| nolto   | `name_nolto` | optimised machine code, for archives that any linker reads |
| asan    | `name_asan`  | ASan and UBSan                                            |
| tsan    | `name_tsan`  | TSan                                                      |
| fuzz    | `name_fuzz`  | ASan, UBSan and libFuzzer's coverage                      |

Each label in `deps` names a bh_library and gets the variant's suffix, except those under //third_party.
Other plain cc_library targets go in `plain_deps`.
"""

C_COPTS = ["-std=gnu11", "-D_GNU_SOURCE"]

# Most loops cover a word or two of a bitmap, so unrolling them only makes the code larger.
_OPTIMISED = ["-O2", "-fomit-frame-pointer", "-fno-stack-protector", "-fno-unroll-loops", "-fno-tree-vectorize"]
_SANITIZED = ["-O1", "-g", "-UNDEBUG", "-U_FORTIFY_SOURCE", "-fno-sanitize-recover=all"]
_SANITIZERS = {
    "asan": "address,undefined",
    "fuzz": "address,undefined,fuzzer-no-link",
    "tsan": "thread",
}

def _if(condition, flags):
    return select({condition: flags, "//conditions:default": []})

def variant_copts(variant):
    """Returns a variant's compiler flags, which suit C and C++ alike."""
    common = ["-fPIC", "-fvisibility=hidden"] + _if("//:clang", ["-Wthread-safety"])
    if variant in _SANITIZERS:
        return common + _SANITIZED + ["-fsanitize=" + _SANITIZERS[variant]]
    return common + _OPTIMISED + _if("//:thin_lto", ["-flto=thin"] if variant == "opt" else [])

def variant_linkopts(variant):
    """Returns a variant's linker flags."""
    if variant in _SANITIZERS:
        return ["-pthread", "-fuse-ld=lld", "-fsanitize=" + _SANITIZERS[variant]]
    return ["-pthread"] + _if("//:thin_lto", ["-flto=thin", "-fuse-ld=lld"] if variant == "opt" else [])

def variant_label(label, variant):
    """Returns the name or label of one variant of a target."""
    if variant == "opt" or label.startswith("//third_party"):
        return label
    if label.startswith("//") and ":" not in label:
        label += ":" + label.rpartition("/")[2]
    return label + "_" + variant

def _declare(rule, name, variant, deps = [], plain_deps = [], copts = [], linkopts = [], tags = [], **kwargs):
    rule(
        name = variant_label(name, variant),
        deps = [variant_label(dep, variant) for dep in deps] + plain_deps,
        copts = C_COPTS + variant_copts(variant) + copts,
        linkopts = variant_linkopts(variant) + linkopts,
        # Hidden symbols cannot cross the shared objects that Bazel would otherwise make of each library.
        linkstatic = True,
        tags = tags + (["clang_only"] if variant in _SANITIZERS else []),
        **kwargs
    )

def bh_library(name, variants = ["opt", "nolto", "asan", "tsan", "fuzz"], tags = [], **kwargs):
    """A cc_library per variant. All but `opt` are built only when something depends on them."""
    for variant in variants:
        manual = [] if variant == "opt" or "manual" in tags else ["manual"]
        _declare(native.cc_library, name, variant, tags = tags + manual, **kwargs)

def bh_binary(name, variants = ["opt"], **kwargs):
    """A cc_binary per variant."""
    for variant in variants:
        _declare(native.cc_binary, name, variant, **kwargs)

def bh_test(name, deps = [], variants = ["opt", "asan"], size = "small", **kwargs):
    """A CUnit test per variant, with main() and TEST() from //tests/support."""
    for variant in variants:
        _declare(native.cc_test, name, variant, deps = deps + ["//tests/support"], size = size, **kwargs)
