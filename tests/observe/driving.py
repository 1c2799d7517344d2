"""Runs the command and the programs that it looks at, for the tests and the measurements."""

import contextlib
import json
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Bazel starts us among our data files.
COMMAND = Path("allocator/cli/buddyheap").resolve()
LIBRARY = Path("allocator/libbuddyheap.so").resolve()
SUBJECT = Path("tests/observe/subject").resolve()
AWKWARD_NAME = 'say "hi"\n\\ <b>&\t\x1b[2J é'


def output_of(*command: object, **settings: Any) -> str:
    return str(subprocess.check_output([str(word) for word in command], text=True, **settings))


def stats_of(pid: int) -> Any:
    return json.loads(output_of(COMMAND, "stats", "--json", pid))


@dataclass
class Blocked:
    pid: int
    said: str


@contextlib.contextmanager
def blocked(*command: object, **settings: Any) -> Iterator[Blocked]:
    """A subject that has done its work. It exits as the block ends."""
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **settings
    ) as process:
        assert process.stdout
        said = ""
        while (line := process.stdout.readline()) not in ("ready\n", ""):
            said += line
        yield Blocked(process.pid, said)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words)


def pprof_rows(program: Path, profile: Path, *flags: str) -> dict[str, tuple[int, int]]:
    """Each function's own bytes and those with its callees', the largest first."""
    text = output_of(
        "google-pprof", "--text", "--show_bytes", *flags, program, profile, stderr=subprocess.DEVNULL
    )
    rows = [line.split() for line in text.splitlines()[1:]]
    return {row[5]: (int(row[0]), int(row[3])) for row in rows}
