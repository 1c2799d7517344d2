#!/usr/bin/env python3
"""Takes the measurements in docs/operating.md."""

import argparse
import importlib
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import ModuleType

from driving import AWKWARD_NAME, COMMAND, LIBRARY, SUBJECT, blocked, output_of, pprof_rows, stats_of

MIB = 1 << 20
STACK_BYTES = resource.getrlimit(resource.RLIMIT_STACK)[0]
BENCH = Path(__file__).resolve().parents[1] / "bench"
USER_FOLDER = Path(os.environ.get("BUILD_WORKING_DIRECTORY", "."))
REDIS_FILL = "for i = 1, 200000 do redis.call('set', 'key:' .. i, string.rep('v', math.random(20, 1500))) end"
REDIS_DELETE = "for i = 1, 200000 do if math.random(10) > 1 then redis.call('del', 'key:' .. i) end end"


def from_bench(module: str) -> ModuleType:
    sys.path.append(str(BENCH))
    return importlib.import_module(module)


def kernels_heap_bytes(pid: int) -> int:
    """The RSS of the nameless mappings with advice on huge pages, which the allocator gives all of its own.

    Threads' stacks may have that advice too, but lie right above a guard page. One that the kernel has merged
    with a mapping of ours is counted, which adds a page or two.
    """
    total_bytes, guard_end = 0, ""
    mapping = r"^(\w+)-(\w+) (\S+) \S+ \S+ \d+ *(.*?)\n.*?^Rss: +(\d+).*?^VmFlags:(.*?)$"
    for start, end, access, name, kib, flags in re.findall(
        mapping, Path(f"/proc/{pid}/smaps").read_text(), re.M | re.S
    ):
        is_stack = start == guard_end and int(end, 16) - int(start, 16) <= STACK_BYTES
        if not name and not is_stack and {"nh", "hg"} & set(flags.split()):
            total_bytes += int(kib) * 1024
        guard_end = end if access == "---p" else ""
    return total_bytes


def footprint(names: list[str]) -> None:
    """An episode prints as it ends. Its output is a full pipe, so it stays there to be looked at."""
    runner = from_bench("runner")
    episodes = runner.build(BENCH / "memory.c", *runner.WORKLOAD_FLAGS)
    print("| episode | footprint | kernel | difference |")
    for name in names or output_of(episodes).split():
        reading, writing = os.pipe()
        os.write(writing, bytes(os.fpathconf(writing, "PC_PIPE_BUF") * 16))
        with subprocess.Popen([COMMAND, "run", episodes, name, "1", "1"], stdout=writing) as episode:
            while (
                episode.poll() is None and "pipe_write" not in Path(f"/proc/{episode.pid}/wchan").read_text()
            ):
                time.sleep(0.02)
            ours = stats_of(episode.pid)["heaps"][0]["footprint_bytes"] / MIB
            kernels = kernels_heap_bytes(episode.pid) / MIB
            episode.kill()
        print(f"| {name} | {ours:.1f} | {kernels:.1f} | {ours - kernels:+.1f} |", flush=True)


def redis(_names: list[str]) -> None:
    """Leaves a map of each stage in the current folder."""
    with tempfile.TemporaryDirectory() as folder:
        socket = Path(folder, "socket")
        server_flags = ["--port", "0", "--unixsocket", str(socket), "--save", "", "--dir", folder]
        with subprocess.Popen(
            [COMMAND, "run", "redis-server", *server_flags], stdout=subprocess.DEVNULL
        ) as server:
            while server.poll() is None and not socket.exists():
                time.sleep(0.01)
            load = [
                "redis-benchmark",
                "-s",
                str(socket),
                "-l",
                "-q",
                "-c",
                "20",
                "-r",
                "2000",
                "-d",
                "200",
                "-t",
                "set,get",
            ]
            with subprocess.Popen(load, stdout=subprocess.DEVNULL) as benchmark:
                try:
                    for stage, script in (("full", REDIS_FILL), ("deleted", REDIS_DELETE)):
                        output_of("redis-cli", "-e", "-s", socket, "eval", script, 0)
                        time.sleep(3)
                        print(f"== {stage}\n{output_of(COMMAND, 'stats', server.pid)}")
                        (USER_FOLDER / f"redis-{stage}.svg").write_text(output_of(COMMAND, "map", server.pid))
                finally:
                    benchmark.kill()
                    server.kill()


def leak(_names: list[str]) -> None:
    for leak_mib, interval in ((1024, "2M"), (64, "2M"), (64, "16K")):
        errors = []
        for _ in range(5):
            flags = ["--profile", f"--profile-interval={interval}"]
            with tempfile.TemporaryDirectory() as folder:
                with blocked(COMMAND, "run", *flags, SUBJECT, "leak", leak_mib, cwd=folder) as subject:
                    pass
                name, (size_bytes, _) = next(
                    iter(pprof_rows(SUBJECT, Path(folder, f"buddyheap.{subject.pid}.heap")).items())
                )
            if name != "leaking_site":
                sys.exit(f"{name} came first")
            errors.append(100 * (size_bytes / MIB / leak_mib - 1))
        print(
            f"{leak_mib} MiB at {interval}: first, and off by {min(errors):+.1f} to {max(errors):+.1f} %",
            flush=True,
        )


def promtool(_names: list[str]) -> None:
    with blocked(COMMAND, "run", SUBJECT, "heaps", AWKWARD_NAME) as subject:
        metrics = output_of(COMMAND, "stats", "--prometheus", subject.pid)
    output_of("promtool", "check", "metrics", input=metrics)
    print(f"promtool accepts {len(metrics.splitlines())} lines")


def reading(_names: list[str]) -> None:
    for thread_count in (0, 200):
        with blocked(COMMAND, "run", SUBJECT, "time-reading", thread_count) as subject:
            print(f"bh_stats_read with {1 + thread_count} threads: {subject.said.strip()} microseconds")


def race(command: list[str], settings: list[dict[str, str]]) -> list[float]:
    """The CPU seconds of one run for each setting. They share a core, so drift in its speed hits all."""
    with tempfile.TemporaryDirectory() as folder:
        runs = []
        for setting in settings:
            scratch = tempfile.mkdtemp(dir=folder)
            variables = os.environ | setting | {"SCRATCH": scratch}
            runs.append(subprocess.Popen(command, env=variables, cwd=scratch, stdout=subprocess.DEVNULL))
        ends = [os.wait4(run.pid, 0) for run in runs]
    if any(status for _, status, _ in ends):
        sys.exit(f"{command[0]} failed")
    return [usage.ru_utime + usage.ru_stime for _, _, usage in ends]


def cost(names: list[str]) -> None:
    """Beside BASELINE, a library. By default that is the same one, and `off` then shows the noise."""
    scripts, containers = BENCH.parent / "programs", BENCH / "containers.cc"
    commands = {
        "sqlite3": [f"{scripts}/sqlite.sh", "200000"],
        "python3": [f"{scripts}/python.sh", "50000"],
        "clang": ["clang++", "-std=c++17", "-O2", "-S", str(containers), "-o", "-"],
        "redis-server": [f"{scripts}/redis.sh", "20000"],
    }
    if not names or "containers" in names:
        commands["containers"] = [from_bench("runner").build(containers)]
    baseline = {"LD_PRELOAD": os.environ.get("BASELINE", str(LIBRARY))}
    off = {"LD_PRELOAD": str(LIBRARY)}
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for name in names or commands:
        rounds, end = [], time.monotonic() + float(os.environ.get("SECONDS_EACH", "18"))
        while time.monotonic() < end:
            rounds.append(race(commands[name], [baseline, off, off | {"BUDDYHEAP_OPTIONS": "profile"}]))
        for label, column in (("off", 1), ("on", 2)):
            costs = sorted(100 * (seconds[column] / seconds[0] - 1) for seconds in rounds)
            spread = f"{costs[0]:+.1f} to {costs[-1]:+.1f} in {len(costs)} rounds"
            print(f"{name}, {label}: {statistics.median(costs):+.1f} % ({spread})", flush=True)


def main() -> None:
    measures = {measure.__name__: measure for measure in (footprint, redis, leak, promtool, reading, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("names", nargs="*", help="only these episodes or programs")
    arguments = parser.parse_args()
    measures[arguments.measure](arguments.names)


if __name__ == "__main__":
    main()
