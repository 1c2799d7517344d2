"""Times unmodified programs under each allocator, and reads their resident memory."""

import contextlib
import functools
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner import HERE, ROOT, Allocator, build, check_run, interleave, select
from table import Table

SETTLE_SECONDS = 3  # as in memory.c
REDIS_KEYS = 400_000
REDIS_LOAD = "-q -n 60000 -r 200000 -P 32 -d 200 -t set,get,lpush,lpop,sadd,hset,zadd,mset"
REDIS_FILL = "redis.call('set', 'key:' .. i, string.rep('v', math.random(20, 1000)))"
REDIS_DELETIONS = {
    "nine in ten at random": "math.random(10) > 1",
    "the oldest nine tenths": f"i <= {REDIS_KEYS} * 0.9",
}


@dataclass
class Run:
    seconds: float
    peak_mib: float
    output: bytes


def run_command(command: Sequence[object], allocator: Allocator, _run: int) -> Run:
    # A child's peak RSS starts at its parent's, so the parent is the small `time` and not Python.
    settings = [f"{variable}={value}" for variable, value in allocator.variables().items()]
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", "env", *settings, *map(str, command)], capture_output=True)
    seconds = time.perf_counter() - start
    check_run(str(command[0]), allocator, done.returncode, done.stderr.decode())
    return Run(seconds, int(done.stderr.split()[-1]) / 1024, done.stdout)


@dataclass
class Redis:
    pid: int
    socket: str

    def ask(self, *command: str) -> bytes:
        return subprocess.check_output(["redis-cli", "-e", "-s", self.socket, *command])

    def for_each_key(self, lua: str) -> None:
        self.ask("eval", f"for i = 1, {REDIS_KEYS} do {lua} end", "0")

    def status_mib(self, key: str) -> float:
        return int(re.findall(rf"{key}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) / 1024


@contextlib.contextmanager
def redis_server(allocator: Allocator) -> Iterator[Redis]:
    # Debian links redis-server with jemalloc, so glibc has to be preloaded like the others.
    environment = os.environ | replace(allocator, library=allocator.library or "libc.so.6").variables()
    with tempfile.TemporaryDirectory() as folder:
        socket, log = f"{folder}/socket", Path(folder, "log")
        command = ["redis-server", "--port", "0", "--unixsocket", socket, "--save", "", "--dir", folder]
        with (
            log.open("w") as out,
            subprocess.Popen(command, env=environment, stdout=out, stderr=out) as server,
        ):
            try:
                while "ready to accept" not in log.read_text().lower() and server.poll() is None:
                    time.sleep(0.01)
                check_run("redis-server", allocator, server.poll() or 0, log.read_text())
                yield Redis(server.pid, socket)
            finally:
                server.kill()


def run_redis(allocator: Allocator, _run: int) -> Run:
    with redis_server(allocator) as redis:
        start = time.perf_counter()
        subprocess.check_output(["redis-benchmark", "-s", redis.socket, *REDIS_LOAD.split()])
        reply = redis.ask("flushall", "sync")
        return Run(time.perf_counter() - start, redis.status_mib("VmHWM"), reply)


def run_programs(allocators: Sequence[Allocator], runs: int, only: str | None) -> tuple[Table, Table]:
    """Returns seconds and peak resident MiB."""
    scripts, containers = ROOT / "tests/programs", HERE / "containers.cc"
    commands: dict[str, list[object]] = {
        "sqlite3": [scripts / "sqlite.sh", 200_000],
        "python3": [scripts / "python.sh", 50_000],
        "clang": ["clang++", "-std=c++17", "-O2", "-S", containers, "-o", "-"],
        "containers": [build(containers)],
    }
    programs: dict[str, Callable[[Allocator, int], Run]] = {
        **{name: functools.partial(run_command, command) for name, command in commands.items()},
        "redis-server": run_redis,
    }
    seconds, peaks = (Table([allocator.name for allocator in allocators]) for _ in range(2))
    print(seconds.text_header())
    for name in select(list(programs), only):
        results = interleave(allocators, programs[name], runs)
        if len({run.output for found in results.values() for run in found}) > 1:
            sys.exit(f"{name} printed something else from one run to another")
        seconds.rows[name] = {column: [run.seconds for run in found] for column, found in results.items()}
        peaks.rows[name] = {column: [run.peak_mib for run in found] for column, found in results.items()}
        print(seconds.text_row(name), flush=True)
    return seconds, peaks


def run_redis_deletions(allocators: Sequence[Allocator], jobs: int) -> Table:
    """Resident MiB of a full server, and after most of its keys are deleted."""

    def measure(condition: str, allocator: Allocator, _run: int) -> tuple[float, float]:
        with redis_server(allocator) as redis:
            redis.for_each_key(REDIS_FILL)
            full = redis.status_mib("VmRSS")
            redis.for_each_key(f"if {condition} then redis.call('del', 'key:' .. i) end")
            time.sleep(SETTLE_SECONDS)
            return full, redis.status_mib("VmRSS")

    table = Table([allocator.name for allocator in allocators])
    for name, condition in REDIS_DELETIONS.items():
        results = interleave(allocators, functools.partial(measure, condition), 1, jobs)
        table.rows["full"] = {column: [found[0][0]] for column, found in results.items()}
        table.rows[f"after deleting {name}"] = {column: [found[0][1]] for column, found in results.items()}
    return table
