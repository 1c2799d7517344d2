"""Runs programs so that none outlives this one, even if this one is killed."""

import contextlib
import os
import subprocess
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from cli import Error

Command = Sequence[str | Path]

# The user's own settings for these would change what a run means.
FOREIGN_VARIABLES = ("AFL_", "ASAN_OPTIONS", "FUZZ_", "LD_PRELOAD", "LLVM_PROFILE_FILE", "UBSAN_OPTIONS")


class Processes:
    """Each child inherits `keep_fds`, so a lock held through one lasts until they have all gone."""

    def __init__(self, keep_fds: Sequence[int] = ()) -> None:
        self.stopping = threading.Event()
        self._keep_fds = keep_fds
        self._stoppable: set[subprocess.Popen[bytes]] = set()

    def run(
        self,
        command: Command,
        log: Path,
        limit_seconds: float,
        variables: Mapping[str, str],
        stoppable: bool = False,
    ) -> int:
        """Runs in the log's folder, and returns the exit status."""
        # The kernel signals `timeout` when we die, and it passes that on to its whole process group.
        guard = ["setpriv", "--pdeathsig=TERM", "timeout", "--kill-after=3", f"{limit_seconds:.1f}"]
        settings = ["TMPDIR=."] + [f"{name}={value}" for name, value in variables.items()]
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(FOREIGN_VARIABLES)
        }
        with log.open("wb") as output:
            # `env` takes every leading word with a "=" for a setting, so a program's path cannot come next.
            process = subprocess.Popen(
                [*guard, "env", *settings, "nice", "-n0", *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=log.parent,
                env=environment,
                pass_fds=self._keep_fds,
                start_new_session=True,
            )
        if stoppable:
            self._stoppable.add(process)
            if self.stopping.is_set():
                process.terminate()
        status = process.wait()
        self._stoppable.discard(process)
        return status

    def stop(self) -> None:
        """Ends the stoppable programs, now and from now on."""
        self.stopping.set()
        for process in self._stoppable.copy():
            process.terminate()


def output_of(command: Command, folder: Path) -> str:
    """Runs a short-lived tool, out of reach of the terminal's Ctrl-C."""
    result = subprocess.run(
        ["setpriv", "--pdeathsig=KILL", *command],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    )
    if result.returncode != 0:
        raise Error(f"{command[0]} failed:\n{result.stderr.strip()}")
    return result.stdout


def tail(path: Path, size_bytes: int = 1 << 16) -> str:
    with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - size_bytes))
        return file.read().decode(errors="replace")
    return ""
