"""The source files of a C library, for tests that run a compiler themselves."""

_SourcesInfo = provider("Sources and headers, with those of the dependencies.", fields = ["files"])

def _collect(_target, ctx):
    own = getattr(ctx.rule.files, "srcs", []) + getattr(ctx.rule.files, "hdrs", [])
    below = [dep[_SourcesInfo].files for dep in getattr(ctx.rule.attr, "deps", [])]
    return [_SourcesInfo(files = depset(own, transitive = below))]

_sources_aspect = aspect(implementation = _collect, attr_aspects = ["deps"])

def _sources_of(ctx):
    files = depset(transitive = [dep[_SourcesInfo].files for dep in ctx.attr.deps])
    return [DefaultInfo(files = files, runfiles = ctx.runfiles(transitive_files = files))]

sources_of = rule(implementation = _sources_of, attrs = {"deps": attr.label_list(aspects = [_sources_aspect])})
