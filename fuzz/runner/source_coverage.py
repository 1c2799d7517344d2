"""Which lines and branches a corpus reaches, from llvm-cov."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import corpus
import engines
from engines import Run
from processes import Command, output_of

BATCH_INPUTS = 256

# Linked for the sake of a neighbour, and replaced by the fake os.
UNFUZZABLE = {"allocator/os_linux.c"}

# A line, then the rest of the branch's place, with its way (true or false) last.
Branch = tuple[int, ...]


@dataclass
class FileCoverage:
    """Times run. A branch is one way of one condition, however many copies of it were compiled."""

    lines: Counter[int] = field(default_factory=Counter)
    branches: Counter[Branch] = field(default_factory=Counter)


Coverage = dict[str, FileCoverage]


@dataclass(frozen=True)
class Share:
    covered: int
    total: int

    @property
    def percent(self) -> float:
        """Rounded down to a tenth, so that 100 means all."""
        return 1000 * self.covered // self.total / 10 if self.total else 100.0

    def __str__(self) -> str:
        return f"{self.percent} % ({self.covered} of {self.total})"


def _share(counts: list[int]) -> Share:
    return Share(sum(count > 0 for count in counts), len(counts))


def branch_share(files: Iterable[FileCoverage]) -> Share:
    return _share([count for file in files for count in file.branches.values()])


def line_share(files: Iterable[FileCoverage]) -> Share:
    return _share([count for file in files for count in file.lines.values()])


def union(parts: Iterable[Coverage]) -> Coverage:
    total: Coverage = defaultdict(FileCoverage)
    for part in parts:
        for name, file in part.items():
            total[name].lines.update(file.lines)
            total[name].branches.update(file.branches)
    return dict(sorted(total.items()))


def export(binary: Path, profile: Path, source_root: Path, scope: str) -> Coverage:
    def name_of(path: str) -> str:
        return os.path.relpath(source_root / path, source_root)

    command: Command = ["llvm-cov", "export", binary, f"-instr-profile={profile}", "-skip-functions"]
    coverage: Coverage = defaultdict(FileCoverage)
    for file in json.loads(output_of(command, source_root))["data"][0]["files"]:
        branches = coverage[name_of(file["filename"])].branches
        places = [(condition[:4], condition) for condition in file["branches"]]
        # All conditions in a macro's argument have one location, so those of a use go by their order.
        for use in file["expansions"]:
            places += [([*use["source_region"][:2], i], each) for i, each in enumerate(use["branches"])]
        for place, condition in places:
            branches.update({(*place, True): condition[4], (*place, False): condition[5]})
    for record in output_of([*command, "-format=lcov"], source_root).splitlines():
        kind, _, value = record.partition(":")
        if kind == "SF":
            lines = coverage[name_of(value)].lines
        elif kind == "DA":
            line, count = value.split(",")
            lines[int(line)] = int(count)
    return {
        name: file for name, file in coverage.items() if name.startswith(scope) and name not in UNFUZZABLE
    }


class Meter:
    """Follows one target's corpus, running each input once."""

    def __init__(self, profile: Path, source_root: Path, scope: str) -> None:
        self.coverage: Coverage = {}
        self._profile = profile
        self._source_root = source_root
        self._scope = scope
        self._measured: set[str] = set()

    def _run(self, run: Run, inputs: list[Path]) -> None:
        """A failing input loses its whole batch's profile, so such a batch is split."""
        raw = run.folder / "profile"
        command: Command = [
            run.target.binaries["coverage"],
            f"-timeout={engines.INPUT_LIMIT_SECONDS}",
            *inputs,
        ]
        settings = engines.variables(run.target, run.folder) | {"LLVM_PROFILE_FILE": raw.name}
        if run.processes.run(command, run.log, engines.MERGE_LIMIT_SECONDS, settings) == 0:
            earlier = [self._profile] if self._profile.exists() else []
            output_of(["llvm-profdata", "merge", "-o", self._profile, raw, *earlier], run.folder)
        elif len(inputs) > 1:
            self._run(run, inputs[: len(inputs) // 2])
            self._run(run, inputs[len(inputs) // 2 :])

    def update(self, run: Run, inputs: list[Path]) -> None:
        new = corpus.snapshot(
            [path for path in inputs if path.name not in self._measured], run.folder / "new"
        )
        self._measured = {path.name for path in inputs}
        for start in range(0, len(new), BATCH_INPUTS):
            self._run(run, new[start : start + BATCH_INPUTS])
        if new and self._profile.exists():
            self.coverage = export(
                run.target.binaries["coverage"], self._profile, self._source_root, self._scope
            )
