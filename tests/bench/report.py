#!/usr/bin/env python3
"""Measures buddyheap beside its peers, and writes the tables and charts of docs/performance.md.

A section replaces what stands between <!-- begin SECTION --> and <!-- end SECTION -->, or is appended.
"""

import argparse
import os
import platform
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import svg
from api_tables import run_api
from programs import REDIS_KEYS, SETTLE_SECONDS, run_programs, run_redis_deletions
from runner import HERE, ROOT, USER_FOLDER, Allocator, choose_allocators, positive, run_suite
from soak import run_soak
from table import Table

# The memory episodes mostly wait, and time does not count in them.
MEMORY_JOBS = 2
ENDURANCE_SECONDS = 1200


def put_section(text: str, name: str, content: str) -> str:
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    block = f"{begin}\n{content}\n{end}"
    before, begun, rest = text.partition(begin)
    _, ended, after = rest.partition(end)
    return before + block + after if begun and ended else f"{text}\n{block}\n"


@dataclass
class Report:
    """Each section is a method that returns its paragraphs."""

    options: argparse.Namespace

    def allocators(self, with_tuned: bool = False) -> list[Allocator]:
        return choose_allocators(self.options.allocators, with_tuned)

    def suite(self, name: str, threads: int = 1, scale: float = 1) -> Table:
        is_memory, options = name == "memory", self.options
        runs, jobs = (1, MEMORY_JOBS) if is_memory else (options.runs, 1)
        source, allocators = HERE / f"{name}.c", self.allocators(is_memory)
        return run_suite(
            source,
            allocators,
            runs=runs,
            only=options.only,
            threads=threads,
            jobs=jobs,
            seed=options.seed,
            scale=scale,
        )

    def chart(self, name: str, description: str, image: str) -> str:
        path = self.options.page.parent / "charts" / f"{name}.svg"
        path.parent.mkdir(exist_ok=True)
        path.write_text(image)
        return f"![{description}](charts/{path.name})"

    def ratios(self, name: str, what: str, table: Table) -> str:
        title = f"{what} as a multiple of {table.subject}'s: dots left of the line beat it"
        return self.chart(name, title, svg.ratio_chart(title, table))

    def method(self, section: str, what: str) -> str:
        seed = f" --seed {self.options.seed}" if self.options.seed != 1 else ""
        return f"`./dev bench {section}{seed}`: {what}."

    def medians(self, section: str) -> str:
        return self.method(section, f"medians of {self.options.runs} interleaved runs")

    def machine(self) -> list[str]:
        models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
        thp = Path("/sys/kernel/mm/transparent_hugepage/enabled")
        thp_mode = re.findall(r"\[(\w+)\]", thp.read_text())[0] if thp.exists() else "absent"
        system = platform.freedesktop_os_release()["PRETTY_NAME"]
        kernel = ".".join(platform.release().split(".")[:2])
        return [
            f"{len(os.sched_getaffinity(0))} cores of {models[0]}, {system}, Linux {kernel}, "
            f"glibc {platform.libc_ver()[1]}, transparent huge pages `{thp_mode}`."
        ]

    def speed(self) -> list[str]:
        table = self.suite("speed")
        return [
            self.ratios("speed", "Time", table),
            self.medians("speed"),
            table.markdown("seconds, 1 thread"),
        ]

    def speed2(self) -> list[str]:
        return [self.medians("speed2"), self.suite("speed", threads=2).markdown("seconds, 2 threads")]

    def further(self) -> list[str]:
        table = self.suite("further")
        growth = Table(table.columns)
        for name in table.rows:
            if f"{name}-x10" in table.rows:
                small, large = table.medians(name), table.medians(f"{name}-x10")
                growth.rows[name] = {column: [large[column] / small[column]] for column in table.columns}
        growths = growth.markdown("growth in time at ten times the live set", with_mean=False)
        return [self.medians("further"), table.markdown("seconds"), growths]

    def memory(self) -> list[str]:
        table = self.suite("memory")
        method = self.method("memory", "proportional set size plus page tables as an episode ends, one run")
        return [self.ratios("memory", "Resident memory", table), method, table.markdown("MiB")]

    def tenth(self) -> list[str]:
        table = self.suite("memory", scale=0.1)
        return [self.method("tenth", "the memory episodes with a tenth of the data"), table.markdown("MiB")]

    def tenfold(self) -> list[str]:
        table = self.suite("memory", scale=10)
        return [self.method("tenfold", "the memory episodes with ten times the data"), table.markdown("MiB")]

    def programs(self) -> list[str]:
        seconds, peaks = run_programs(self.allocators(), self.options.runs, self.options.only)
        return [self.medians("programs"), seconds.markdown("seconds"), peaks.markdown("peak RSS, MiB")]

    def redis(self) -> list[str]:
        table = run_redis_deletions(self.allocators(with_tuned=True), MEMORY_JOBS)
        what = f"{REDIS_KEYS:,} values of 20 to 1,000 bytes, {SETTLE_SECONDS} s after the deletion, one run"
        return [self.method("redis", what), table.markdown("RSS, MiB", with_mean=False)]

    def process(self) -> list[str]:
        return [self.medians("process"), self.suite("process").markdown("per process", with_mean=False)]

    def soak(self) -> list[str]:
        seconds = self.options.soak_seconds
        soak = run_soak(self.allocators(with_tuned=True), seconds, self.options.seed)
        what = f"{soak.cycle_count} cycles in {seconds} s, one run; a call's time includes one clock reading"
        return [
            self.chart("soak", "Resident and live memory through the soak", soak.plot()),
            self.method("soak", what),
            soak.summary().markdown("soak", with_mean=False),
        ]

    def endurance(self) -> list[str]:
        soak = run_soak(self.allocators()[:1], ENDURANCE_SECONDS, self.options.seed)
        return [
            self.method("endurance", f"the soak for {soak.cycle_count} cycles of a minute"),
            soak.flatness(),
        ]

    def api(self) -> list[str]:
        what = (
            f"nanoseconds to allocate and free one block, medians of {self.options.runs} interleaved runs. "
            "A lead is the best rival's time over ours, for each of our columns in turn"
        )
        return [self.method("api", what), *run_api(self.options.runs, self.options.only)]

    def write(self, section: str) -> None:
        measure: Callable[[], list[str]] = getattr(self, section)
        content = "\n\n".join(measure())
        page = self.options.page
        page.write_text(
            put_section(page.read_text() if page.exists() else "# Performance\n", section, content)
        )
        print(f"\n{content}\n", flush=True)


DEFAULT_SECTIONS = ["speed", "speed2", "further", "memory", "programs", "redis", "process", "soak"]
SECTIONS = [*DEFAULT_SECTIONS, "api", "tenth", "tenfold", "endurance"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    add(
        "sections",
        nargs="*",
        default=[],
        metavar="SECTION",
        help=f"{', '.join(DEFAULT_SECTIONS)} (the default, about 12 minutes in all); "
        "api; tenth; tenfold, which needs 12 GiB; endurance, which takes 20 minutes",
    )
    add("--runs", type=positive, default=3, help="of each timed workload")
    add("--seed", type=int, default=1)
    add("--only", help="comma-separated workloads of one section")
    add("--soak-seconds", type=positive, default=16, help="for each allocator")
    add(
        "--allocator",
        action="append",
        default=[],
        dest="allocators",
        metavar="NAME=LIB",
        help="the subject, then its peers, as for compare",
    )
    add("--page", type=USER_FOLDER.joinpath, default=ROOT / "docs/performance.md", help="to write instead")
    options = parser.parse_intermixed_args()
    if unknown := [section for section in options.sections if section not in SECTIONS]:
        parser.error(f"no such section: {', '.join(unknown)}; choose from {', '.join(SECTIONS)}")
    options.page.parent.mkdir(parents=True, exist_ok=True)
    report = Report(options)
    report.write("machine")
    for section in options.sections or DEFAULT_SECTIONS:
        start = time.monotonic()
        report.write(section)
        print(f"{section} took {time.monotonic() - start:.0f} s\n")


if __name__ == "__main__":
    main()
