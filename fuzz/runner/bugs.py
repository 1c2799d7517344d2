"""The list of planted bugs, and building a target with one of them in it."""

import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

from cli import Error
from manifest import Manifest, Target, Unit
from processes import output_of


@dataclass(frozen=True)
class Bug:
    name: str
    file: str
    old: str
    new: str
    targets: list[str]


def load(path: Path) -> list[Bug]:
    try:
        bugs = [Bug(**fields) for fields in tomllib.loads(path.read_text()).get("bug", [])]
    except (tomllib.TOMLDecodeError, TypeError) as error:
        raise Error(f"{path}: {error}") from None
    names = [bug.name for bug in bugs]
    for bug in bugs:
        if names.count(bug.name) > 1:
            raise Error(f"{path}: two bugs are named {bug.name!r}")
    return bugs


def planted_source(bug: Bug, manifest: Manifest) -> str:
    """The text of the bug's file with the bug in it. Raises if the bug no longer applies."""
    if not isinstance(bug.targets, list) or not bug.targets:
        raise Error("`targets` must list at least one target")
    targets = manifest.targets(bug.targets)
    if bug.file not in manifest.sources():
        raise Error(f"{bug.file} is in no target")
    for target in targets:
        if bug.file.endswith(".c") and all(unit.source != bug.file for unit in target.units):
            raise Error(f"{bug.file} is not in the {target.name} target")
    text = manifest.files[bug.file].read_text()
    if text.count(bug.old) != 1:
        raise Error(f"its old text is in {bug.file} {text.count(bug.old)} times, not once")
    if bug.old == bug.new:
        raise Error("it changes nothing")
    return text.replace(bug.old, bug.new)


def _reads(unit: Unit, file: str, root: Path) -> bool:
    if file.endswith(".c"):
        return unit.source == file
    rule = output_of(["clang", *unit.flags, "-MM", unit.source], root)
    return any(Path(word) == Path(file) for word in rule.split())


def build(bug: Bug, target: Target, manifest: Manifest, root: Path) -> Target:
    """Builds in `root`. Objects that the bug does not touch are Bazel's."""
    manifest.copy_to(root, manifest.sources())[bug.file].write_text(planted_source(bug, manifest))
    objects = []
    for index, unit in enumerate(target.units):
        objects.append(unit.object)
        if _reads(unit, bug.file, root):
            objects[-1] = root / f"{index}.o"
            flags = [*unit.instrumentation, *unit.flags, "-w", "-ffile-compilation-dir=."]
            output_of(["clang", *flags, "-c", unit.source, "-o", objects[-1]], root)
    binary = root / "planted"
    output_of([*target.linker, *objects, *target.linkopts, "-o", binary], root)
    return replace(target, binaries={"libfuzzer": binary})
