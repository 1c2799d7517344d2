"""The fuzz targets, as the fuzz_manifest rule describes them."""

import json
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from cli import Error


@dataclass(frozen=True)
class Unit:
    """One compiled source."""

    source: str
    flags: list[str]
    instrumentation: list[str]
    object: Path


@dataclass(frozen=True)
class Target:
    name: str
    record_bytes: int
    max_input_bytes: int
    sanitizers: bool
    binaries: dict[str, Path]
    dictionary: Path | None
    units: list[Unit]
    linker: list[str]
    linkopts: list[str]
    default_preload: Path | None
    preload: str | None = None  # the user's choice
    allow: str = ""

    def on_allocator(self, preload: str | None, allow: str) -> Self:
        return replace(self, preload=preload, allow=allow)

    def library(self, folder: Path) -> str:
        """What to preload when run in `folder`, whose own name may have characters that LD_PRELOAD cannot."""
        if self.preload or not self.default_preload:
            return self.preload or ""
        return "./" + os.path.relpath(self.default_preload, folder.resolve())


class Manifest:
    """`files` maps the path by which the compiler knows each file to where it is now."""

    def __init__(self, path: Path) -> None:
        description = json.loads(path.read_text())
        self._targets: list[dict[str, Any]] = description["targets"]
        self.files = {name: Path(place).absolute() for name, place in description["files"].items()}

    def copy_to(self, root: Path, names: Iterable[str]) -> dict[str, Path]:
        copies = {name: root / name for name in names}
        for name, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(self.files[name], copy)
            copy.chmod(copy.stat().st_mode | 0o200)
        return copies

    def sources(self) -> list[str]:
        return [name for name in self.files if name.endswith((".c", ".h", ".inc", ".def"))]

    def seeds(self, target: Target) -> list[Path]:
        return [place for name, place in self.files.items() if name.startswith(f"fuzz/corpus/{target.name}/")]

    def _place(self, name: str) -> Path:
        return self.files.get(name, Path(name))

    def _target(self, fields: dict[str, Any]) -> Target:
        fields = dict(fields)
        preload = fields.pop("preload")
        fields["default_preload"] = preload and self._place(preload)
        fields["dictionary"] = fields["dictionary"] and self._place(fields["dictionary"])
        fields["binaries"] = {build: self._place(name) for build, name in fields["binaries"].items()}
        fields["units"] = [Unit(**unit | {"object": self._place(unit["object"])}) for unit in fields["units"]]
        return Target(**fields)

    def targets(self, choices: Iterable[str] = ()) -> list[Target]:
        """Those named, or all. A choice may be a list with commas."""
        known = {fields["name"]: self._target(fields) for fields in self._targets}
        names = [name for choice in choices for name in choice.lower().replace(",", " ").split()]
        for name in names:
            if name not in known:
                raise Error(f"no target is named {name!r}; choose from {', '.join(known)}")
        return [known[name] for name in dict.fromkeys(names or known)]

    def targets_on(self, choices: list[str], preload: str | None, allow: str) -> list[Target]:
        """As `targets`, but another allocator narrows them to those that use the process's malloc."""
        targets = self.targets(choices)
        if not preload and not allow:
            return targets
        suitable = [target.on_allocator(preload, allow) for target in targets if not target.sanitizers]
        if not suitable:
            raise Error("another allocator applies to none of these targets; use the malloc target")
        return suitable
