"""The campaign directory, format 1. docs/fuzzing.md describes it.

Whatever must last is written whole and then renamed, so a kill at any moment leaves it sound.
"""

import fcntl
import json
import os
import shutil
import tempfile
import threading
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from cli import Error

FORMAT = 1
MAX_HISTORY_POINTS = 1000
LOCK_WAIT_SECONDS = 5  # a killed campaign's fuzzers have gone by then


def write_atomically(path: Path, data: bytes) -> None:
    partial = path.with_name(f".partial-{threading.get_native_id()}")
    partial.write_bytes(data)
    partial.replace(path)


def write_json(path: Path, value: object) -> None:
    write_atomically(path, json.dumps(value, indent=1).encode() + b"\n")


@dataclass
class Effort:
    seconds: float = 0
    runs: int = 0


@dataclass
class State:
    seconds: float = 0
    effort: dict[str, Effort] = field(default_factory=dict)  # by "target/engine"
    history: list[tuple[float, dict[str, float]]] = field(default_factory=list)  # branches covered, in %

    def record(self, percentages: dict[str, float]) -> None:
        self.history.append((round(self.seconds, 1), percentages))
        if len(self.history) > MAX_HISTORY_POINTS:
            # Dropping the point whose neighbours are closest keeps the rest evenly spread.
            times = [seconds for seconds, _ in self.history]
            del self.history[min(range(1, len(times) - 1), key=lambda i: times[i + 1] - times[i - 1])]


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.state_file = root / "campaign.json"
        self.findings = root / "findings"
        self.report = root / "report"
        self.work = root / "work"

    def folder(self, target: str, kind: str) -> Path:
        path = self.root / "targets" / target / kind
        path.mkdir(parents=True, exist_ok=True)
        return path

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(dir=self.work)

    def load(self) -> State:
        try:
            fields = json.loads(self.state_file.read_text())
            if fields["format"] != FORMAT:
                raise Error(
                    f"{self.root} has format {fields['format']}, and this release reads format {FORMAT}"
                )
            effort = {key: Effort(**value) for key, value in fields["effort"].items()}
            return State(fields["seconds"], effort, [(time, values) for time, values in fields["history"]])
        except FileNotFoundError:
            raise Error(f"{self.root} is not a campaign directory: it has no campaign.json") from None
        except (ValueError, KeyError, TypeError) as error:
            raise Error(f"{self.state_file} is damaged: {error!r}") from None

    def save(self, state: State) -> None:
        write_json(self.state_file, {"format": FORMAT} | asdict(state))

    def claim(self) -> int:
        """Makes or reopens the directory. Returns the descriptor that holds its lock."""
        self.root.mkdir(parents=True, exist_ok=True)
        lock = os.open(self.root, os.O_RDONLY)
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > deadline:
                    raise Error(f"another campaign is running in {self.root}") from None
                time.sleep(0.05)
        for partial in self.root.glob(".partial-*"):
            partial.unlink()
        if not any(self.root.iterdir()):
            self.save(State())
        self.load()  # Nothing is deleted from a directory that is not ours.
        shutil.rmtree(self.work, ignore_errors=True)
        for folder in self.work, self.findings, self.report:
            folder.mkdir(exist_ok=True)
        return lock
