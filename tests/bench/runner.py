"""Finds the allocators, builds workloads for them, and runs measurements interleaved."""

import functools
import glob
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from table import Table

T = TypeVar("T")

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
# `bazel run` starts us among our data files, and says where the user was.
BUILT_LIBRARY = Path("allocator/libbuddyheap.so").resolve()
USER_FOLDER = Path(os.environ.get("BUILD_WORKING_DIRECTORY", ".")).resolve()
SCRATCH = tempfile.TemporaryDirectory(prefix="buddyheap-bench-")

DEBIAN_PEERS = {
    "jemalloc": "libjemalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
    "mimalloc2": "libmimalloc.so.2",
}
TUNED_JEMALLOC = {"MALLOC_CONF": "background_thread:true,dirty_decay_ms:1000"}
WORKLOAD_FLAGS = ("-fno-builtin-malloc", "-fno-builtin-free", "-fno-builtin-calloc", "-pthread")


@dataclass(frozen=True)
class Allocator:
    name: str
    library: str = ""  # to preload; none for glibc
    settings: dict[str, str] = field(default_factory=dict)
    link_flags: tuple[str, ...] = ()  # if given, our C workloads link to the allocator instead

    def variables(self) -> dict[str, str]:
        return {**self.settings, "LD_PRELOAD": self.library}


@functools.cache
def build(source: Path, *flags: str) -> str:
    """Uses the system's compiler at run time, so that any file of the right form can be a suite."""
    program = os.path.join(tempfile.mkdtemp(dir=SCRATCH.name), source.stem)
    compiler = "cc" if source.suffix == ".c" else "c++"
    command = [compiler, "-O2", "-D_GNU_SOURCE", f"-I{ROOT}", f"-I{HERE}", str(source), "-o", program, *flags]
    if subprocess.run(command).returncode:
        sys.exit(f"cannot build {source}")
    return program


def parse_allocator(text: str) -> Allocator:
    """NAME=LIB, with an optional ,VAR=VALUE. An empty LIB is glibc."""
    name, equals, rest = text.partition("=")
    library, _, setting = rest.partition(",")
    variable, _, value = setting.partition("=")
    if not equals:
        sys.exit(f"expected NAME=LIB, not {text}")
    if library and not (USER_FOLDER / library).is_file():
        sys.exit(f"no such library: {library}")
    return Allocator(name, library and str(USER_FOLDER / library), {variable: value} if setting else {})


@functools.cache
def installed_peers() -> dict[str, Allocator]:
    peers = [Allocator("glibc")]
    for name, file in DEBIAN_PEERS.items():
        found = glob.glob(f"/usr/lib/{os.uname().machine}-linux-gnu/{file}")
        if not found:
            sys.exit(f"{file} is missing: ./dev bench installs the peers")
        peers.append(Allocator(name, found[0]))
    if prefix := os.environ.get("MIMALLOC3_PREFIX"):
        link = (f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lmimalloc")
        preload = build(HERE / "mimalloc3_preload.c", "-shared", "-fPIC", "-fno-plt", *link)
        renames = [
            f"-D{name}=mi_{name}" for name in ("malloc", "calloc", "realloc", "free", "posix_memalign")
        ]
        peers.append(Allocator("mimalloc3", preload, link_flags=(*renames, *link)))
    else:
        print("note: MIMALLOC3_PREFIX is not set, so mimalloc 3 is left out", file=sys.stderr)
    return {peer.name: peer for peer in peers}


def choose_allocators(named: Sequence[str], with_tuned: bool = False) -> list[Allocator]:
    """The subject, by default Bazel's build of buddyheap, then its peers, by default the installed ones."""
    allocators = [parse_allocator(text) for text in named or [f"buddyheap={BUILT_LIBRARY}"]]
    if len(allocators) == 1:
        peers = installed_peers()
        allocators += peers.values()
        if with_tuned:
            allocators.append(replace(peers["jemalloc"], name="je-tuned", settings=TUNED_JEMALLOC))
    if len({allocator.name for allocator in allocators}) < len(allocators):
        sys.exit("two allocators have the same name")
    return allocators


def interleave(
    allocators: Sequence[Allocator], measure: Callable[[Allocator, int], T], runs: int, jobs: int = 1
) -> dict[str, list[T]]:
    """Every allocator has its turn in each run, so that drift in the machine's speed falls on all alike."""
    results: dict[str, list[T]] = {allocator.name: [] for allocator in allocators}
    with ThreadPoolExecutor(jobs) as pool:
        for run in range(runs):
            for name, result in zip(
                results, pool.map(measure, allocators, [run] * len(results)), strict=True
            ):
                results[name].append(result)
    return results


def check_run(what: str, allocator: Allocator, status: int, stderr: str) -> None:
    # The loader only warns about a library that it cannot preload.
    if status or "cannot be preloaded" in stderr:
        sys.exit(f"{what} under {allocator.name}: exit {status} {stderr.strip()}")


def run_workload(
    source: Path, allocator: Allocator, arguments: Sequence[object], timeout: float = 600
) -> str:
    command = [build(source, *WORKLOAD_FLAGS, *allocator.link_flags), *map(str, arguments)]
    preloaded = replace(allocator, library="") if allocator.link_flags else allocator
    environment = os.environ | preloaded.variables()
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=timeout)
    check_run(" ".join([source.stem, *command[1:]]), allocator, done.returncode, done.stderr)
    return done.stdout


def positive(text: str) -> int:
    """An argparse type."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def select(names: Sequence[str], only: str | None) -> list[str]:
    """The comma-separated names in `only`, or all."""
    chosen = [name.strip() for name in only.split(",")] if only else list(names)
    if unknown := [name for name in chosen if name not in names]:
        sys.exit(f"no such workload: {', '.join(unknown)}; choose from {', '.join(names)}")
    return chosen


def run_suite(
    source: Path,
    allocators: Sequence[Allocator],
    *,
    runs: int,
    only: str | None = None,
    threads: int = 1,
    jobs: int = 1,
    seed: int = 1,
    scale: float = 1,
) -> Table:
    """Runs a file of the form of speed.c or memory.c, and prints each row as it is done."""
    os.environ["WORKLOAD_SCALE"] = str(scale)
    names = select(run_workload(source, Allocator("glibc"), []).split(), only)
    table = Table([allocator.name for allocator in allocators])

    def measure(name: str, allocator: Allocator, run: int) -> list[float]:
        return [float(word) for word in run_workload(source, allocator, [name, threads, seed + run]).split()]

    print(table.text_header())
    for name in names:
        results = interleave(allocators, functools.partial(measure, name), runs, jobs)
        table.rows[name] = {column: [figures[0] for figures in found] for column, found in results.items()}
        for live in results[table.subject][0][1:]:
            table.live[name] = live
        print(table.text_row(name), flush=True)
    return table
