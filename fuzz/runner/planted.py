#!/usr/bin/env python3
"""Plants each bug of fuzz/planted.toml in a copy of the source, and times libFuzzer's search for it from an
empty corpus on one core. Exits with 1 if any is not found."""

import argparse
import shutil
import signal
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import bugs
import cli
from bugs import Bug
from engines import Run
from manifest import Manifest
from processes import Processes


@dataclass(frozen=True)
class Result:
    found: bool
    seconds: float
    remark: str


def hunt(bug: Bug, manifest: Manifest, processes: Processes, limit_seconds: float, seed: int) -> Result:
    """The bug's targets take turns, each with an equal share of the time that is left."""
    spent = 0.0
    targets = manifest.targets(bug.targets)
    for index, target in enumerate(targets):
        if processes.stopping.is_set():
            break
        with tempfile.TemporaryDirectory(prefix="planted-") as name:
            folder = Path(name)
            run = Run(bugs.build(bug, target, manifest, folder / "source"), folder, processes)
            (folder / "corpus").mkdir()
            start = time.monotonic()
            outcome = run.libfuzzer(
                folder / "corpus", max(1, (limit_seconds - spent) / (len(targets) - index)), seed
            )
            spent += time.monotonic() - start
            for path in run.crashes() + run.hangs():
                if Run(target, folder, processes).replay(path.read_bytes()).status != 0:
                    kept = shutil.copy(path, tempfile.mkdtemp(prefix="finding-"))
                    raise cli.Error(f"{target.name} fails without the bug too: {outcome.signature}, {kept}")
                return Result(spent <= limit_seconds, spent, f"{target.name}: {outcome.signature}")
            if outcome.status != 0:
                raise cli.Error(f"{target.name} ended with no finding:\n{outcome.output[-2000:]}")
    return Result(False, spent, "")


def check(chosen: list[Bug], manifest: Manifest) -> bool:
    stale = 0
    for bug in chosen:
        try:
            bugs.planted_source(bug, manifest)
        except cli.Error as error:
            print(f"{bug.name} does not apply: {error}")
            stale += 1
    print(f"{len(chosen) - stale} of {len(chosen)} bugs apply", flush=True)
    return stale == 0


def hunt_all(chosen: list[Bug], manifest: Manifest, arguments: argparse.Namespace) -> bool:
    processes = Processes()
    signal.signal(signal.SIGINT, lambda *_: processes.stop())
    width = max(len(bug.name) for bug in chosen)

    def report(bug: Bug) -> Result:
        try:
            result = hunt(bug, manifest, processes, arguments.time, arguments.seed)
            verdict = "found" if result.found else "MISSED"
        except cli.Error as error:
            result, verdict = Result(False, 0, str(error)), "ERROR"
        if not processes.stopping.is_set():
            line = f"{bug.name:{width}}  {verdict:6} {result.seconds:5.1f} s  {result.remark}"
            print(line.rstrip() + "\n", end="", flush=True)
        return result

    with ThreadPoolExecutor(arguments.jobs) as pool:
        times = [result.seconds for result in pool.map(report, chosen) if result.found]
    spread = f"; median {statistics.median(times):.1f} s, slowest {max(times):.1f} s" if times else ""
    print(f"{len(times)} of {len(chosen)} found{spread}")
    return len(times) == len(chosen)


def main() -> int:
    parser = cli.new_parser("planted", __doc__)
    parser.add_argument("--bugs", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "--only", action="append", default=[], metavar="NAME", help="only this bug; repeatable"
    )
    cli.add_jobs(parser, "bugs to hunt at once")
    parser.add_argument("--time", type=cli.duration, default=60, help="the limit for each bug (default: 60s)")
    parser.add_argument("--seed", type=int, default=1, help="libFuzzer's seed; 0 is random (default: 1)")
    parser.add_argument("--check", action="store_true", help="only check that the bugs still apply")
    arguments = parser.parse_args()
    manifest = Manifest(arguments.manifest)
    known = {bug.name.lower(): bug for bug in bugs.load(arguments.bugs)}
    names = " ".join(arguments.only).lower().replace(",", " ").split()
    for name in names:
        if name not in known:
            raise cli.Error(f"no bug is named {name!r}; choose from {', '.join(known)}")
    chosen = [known[name] for name in dict.fromkeys(names or known)]
    if not check(chosen, manifest):
        return 1
    return 0 if arguments.check or not chosen or hunt_all(chosen, manifest, arguments) else 1


if __name__ == "__main__":
    cli.run_main(main)
