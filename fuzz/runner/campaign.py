#!/usr/bin/env python3
"""Fuzzes with libFuzzer and AFL++ on a shared corpus. Run it again on the same directory to resume.
Exits with 0 if clean, 1 if there is a finding that is not fixed, and 2 on an error."""

import argparse
import math
import os
import shutil
import signal
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from pathlib import Path

import cli
import html_report
from findings import Findings
from manifest import Manifest
from processes import Processes
from progress import Progress
from scheduler import Scheduler
from source_coverage import Coverage, Meter, branch_share, union
from store import Store
from target_campaign import TargetCampaign

REPORT_INTERVAL_SECONDS = 300
SAVE_INTERVAL_SECONDS = 5
TOOL_PACKAGES = {"afl-fuzz": "afl++", "llvm-cov": "llvm", "llvm-symbolizer": "llvm", "setpriv": "util-linux"}


class Campaign:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.manifest = Manifest(arguments.manifest)
        choice = arguments.target, arguments.preload, arguments.allow
        targets = self.manifest.targets_on(*choice)
        self.store = Store(arguments.dir)
        self.processes = Processes([self.store.claim()])
        self.state = self.store.load()
        self.progress = Progress()
        self.interrupted = threading.Event()
        self.findings = Findings(self.store.findings, self.progress.say, self.interrupted.is_set)

        # Copies, so that the workspace can be edited and rebuilt while this runs.
        self.source_root = self.store.work / "build"
        self.manifest.files = self.manifest.copy_to(self.source_root, self.manifest.files)
        sources = [unit.source for target in targets for unit in target.units]
        self.scope = "allocator/" if any(name.startswith("allocator/") for name in sources) else "fuzz/"
        workspace = Path(os.environ.get("BUILD_WORKSPACE_DIRECTORY", "."))
        present = {str(path.relative_to(workspace)) for path in workspace.glob("allocator/**/*.c")}
        self.unlinked = sorted(name for name in present - set(sources) if name.startswith(self.scope))
        self.parts = []
        for target in self.manifest.targets_on(*choice):
            meter = Meter(self.store.work / f"{target.name}.profdata", self.source_root, self.scope)
            self.parts.append(TargetCampaign(target, self.store, self.processes, self.findings, meter))

        self.jobs: int = arguments.jobs
        self.limit_seconds: float = arguments.time
        self.scheduler = Scheduler(self.parts, self.state, self.processes, self.limit_seconds * self.jobs)
        self.coverage: Coverage = {}
        self.history_lock = threading.Lock()

    def record_coverage(self) -> None:
        with self.history_lock:
            by_series = {part.target.name: part.meter.coverage for part in self.parts if part.meter.coverage}
            self.coverage = union(by_series.values())
            if len(by_series) > 1:
                by_series[html_report.TOTAL_SERIES] = self.coverage
            shares = {name: branch_share(files.values()) for name, files in by_series.items()}
            self.state.record({name: share.percent for name, share in shares.items()})

    def save(self) -> None:
        with self.history_lock:
            self.store.save(self.state)

    def status(self) -> str:
        branches = f"{branch_share(self.coverage.values()).percent:.1f} %" if self.coverage else "-"
        fields = [
            cli.format_duration(self.state.seconds),
            f"findings {len(self.findings.unfixed())}",
            f"branches {branches}",
            f"corpus {sum(part.input_count for part in self.parts):,}",
            f"runs {self.scheduler.run_count():,}",
            " ".join(self.scheduler.activity()),
        ]
        return "  ".join(fields).rstrip()

    def write_report(self) -> Path:
        with self.history_lock:
            subject = html_report.Subject(
                self.state,
                self.parts,
                self.findings,
                self.coverage,
                self.scope,
                self.source_root,
                self.unlinked,
            )
            return html_report.write(subject, self.store.report)

    def work(self) -> None:
        while self.scheduler.take_turn():
            self.record_coverage()

    def watch(self, workers: list[Future[None]]) -> None:
        start = last_save = last_report = time.monotonic()
        earlier_seconds = self.state.seconds
        while wait(workers, timeout=0.25, return_when=FIRST_EXCEPTION).not_done:
            now = time.monotonic()
            if not self.processes.stopping.is_set():
                self.state.seconds = earlier_seconds + now - start
                if now - start >= self.limit_seconds:
                    self.processes.stop()
            if any(worker.done() and worker.exception() for worker in workers):
                return
            self.progress.show(self.status())
            if now - last_save >= SAVE_INTERVAL_SECONDS:
                last_save = now
                self.save()
            if now - last_report >= REPORT_INTERVAL_SECONDS:
                last_report = now
                self.write_report()

    def interrupt(self, *_: object) -> None:
        if self.interrupted.is_set():
            os._exit(130)
        self.interrupted.set()
        self.processes.stop()
        os.write(2, b"\nstopping; interrupt again to skip the report\n")

    def run(self) -> int:
        signal.signal(signal.SIGINT, self.interrupt)
        signal.signal(signal.SIGTERM, self.interrupt)
        names = ", ".join(part.target.name for part in self.parts)
        self.progress.say(f"{'resuming' if self.state.seconds else 'starting'} in {self.store.root}: {names}")
        with ThreadPoolExecutor(self.jobs) as pool:
            try:
                seeds = [self.manifest.seeds(part.target) for part in self.parts]
                list(pool.map(TargetCampaign.prepare, self.parts, seeds))
                self.record_coverage()
                workers = [pool.submit(self.work) for _ in range(self.jobs)]
                self.watch(workers)
            finally:
                self.processes.stop()
        self.save()
        for worker in workers:
            worker.result()
        self.summarise(self.write_report())
        shutil.rmtree(self.store.work)
        return 1 if self.findings.unfixed() else 0

    def summarise(self, report: Path) -> None:
        self.progress.say(self.status())
        if self.coverage:
            self.progress.say(f"branch coverage of {self.scope}: {branch_share(self.coverage.values())}")
        if self.unlinked:
            self.progress.say(f"  in no target, and not counted: {', '.join(self.unlinked)}")
        for finding in self.findings.unfixed():
            self.progress.say(f"FINDING in {finding.target}: {finding.signature} ({finding.status})")
            self.progress.say(f"  {self.findings.replay_command(finding)}")
        self.progress.say(f"report: {report}")


def main() -> int:
    parser = cli.new_parser("campaign", __doc__)
    parser.add_argument(
        "--dir", type=cli.user_path, required=True, help="a new or empty directory, or a campaign's"
    )
    parser.add_argument(
        "--time",
        type=cli.duration,
        default=math.inf,
        help="such as 90s, 30m or 8h (default: until interrupted)",
    )
    cli.add_jobs(parser, "engines to run at once")
    parser.add_argument(
        "--target", action="append", default=[], metavar="NAME", help="only this one; repeatable"
    )
    cli.add_preload(parser)
    arguments = parser.parse_args()
    for tool, package in TOOL_PACKAGES.items():
        if not shutil.which(tool):
            raise cli.Error(f"{tool} is missing; Debian's package is {package}")
    return Campaign(arguments).run()


if __name__ == "__main__":
    cli.run_main(main)
