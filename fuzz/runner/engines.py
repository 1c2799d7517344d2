"""How to run libFuzzer and AFL++, and where each leaves its results.

A run is a folder that holds all that one engine writes, apart from libFuzzer's new inputs, which
go straight into the corpus.
"""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import corpus
from cli import Error
from manifest import Target
from processes import Command, Processes, tail
from signature import signature

ENGINES = ("libfuzzer", "afl")
INPUT_LIMIT_SECONDS = 10
GRACE_SECONDS = 60  # for loading a corpus, or for a last slow input
MERGE_LIMIT_SECONDS = 1800
LOG_LIMIT_BYTES = 4 << 20

AFL_VARIABLES = {
    "AFL_DRIVER_STDERR_DUPLICATE_FILENAME": "stderr",
    "AFL_FAST_CAL": "1",
    "AFL_FORKSRV_INIT_TMOUT": "30000",
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": "1",
    "AFL_NO_AFFINITY": "1",
    "AFL_NO_CRASH_README": "1",
    "AFL_NO_STARTUP_CALIBRATION": "1",
    "AFL_NO_UI": "1",
    "AFL_SKIP_CPUFREQ": "1",
    # Trimming cuts across records; the corpus is kept small by merging instead.
    "AFL_DISABLE_TRIM": "1",
}


def variables(target: Target, folder: Path) -> dict[str, str]:
    """The environment of a libFuzzer or coverage binary."""
    return {
        "LD_PRELOAD": target.library(folder),
        "FUZZ_ALLOW": target.allow,
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }


@dataclass(frozen=True)
class Outcome:
    status: int
    output: str

    @property
    def signature(self) -> str | None:
        return signature(self.output) if self.status != 0 else None


@dataclass(frozen=True)
class Run:
    target: Target
    folder: Path
    processes: Processes

    @property
    def log(self) -> Path:
        return self.folder / "log"

    def _libfuzzer(self, arguments: Command, limit_seconds: float, stoppable: bool, **more: str) -> Outcome:
        command: Command = [self.target.binaries["libfuzzer"], f"-timeout={INPUT_LIMIT_SECONDS}", *arguments]
        status = self.processes.run(
            command, self.log, limit_seconds, variables(self.target, self.folder) | more, stoppable
        )
        return Outcome(status, tail(self.log, LOG_LIMIT_BYTES))

    def replay(self, data: bytes) -> Outcome:
        (self.folder / "input").write_bytes(data)
        return self._libfuzzer(["input"], GRACE_SECONDS, stoppable=False, FUZZ_TRACE="1")

    def libfuzzer(self, inputs: Path, seconds: float, seed: int = 0) -> Outcome:
        flags = [f"-max_total_time={math.ceil(seconds)}", f"-max_len={self.target.max_input_bytes}"]
        flags += [f"-seed={seed}", "-print_final_stats=1", "-print_funcs=0"]
        # Its bookkeeping of rare features takes a fifth of a heap target's time.
        flags += ["-entropic=0"]
        flags += [f"-dict={self.target.dictionary}"] if self.target.dictionary else []
        return self._libfuzzer([*flags, inputs], seconds + GRACE_SECONDS, stoppable=True)

    def afl(self, inputs: Path, seconds: float) -> Outcome:
        corpus.snapshot(corpus.files(inputs), self.folder / "seeds")
        corpus.add(self.folder / "seeds", [bytes(8)])  # AFL++ cannot start from nothing.
        flags = ["-i", "seeds", "-o", "afl", "-V", str(math.ceil(seconds)), "-t", "2000"]
        flags += ["-G", str(self.target.max_input_bytes)]
        flags += ["-x", str(self.target.dictionary)] if self.target.dictionary else []
        settings = AFL_VARIABLES | {"FUZZ_ALLOW": self.target.allow}
        if library := self.target.library(self.folder):
            settings["AFL_PRELOAD"] = library
        command: Command = ["afl-fuzz", *flags, "--", self.target.binaries["afl"]]
        status = self.processes.run(command, self.log, seconds + GRACE_SECONDS, settings, stoppable=True)
        return Outcome(status, tail(self.log))

    def merge(self, inputs: list[Path], flags: Command = ("-merge=1",)) -> list[Path]:
        """Copies of a few of `inputs` that reach all that they reach. Empty if it was stopped."""
        corpus.snapshot(inputs, self.folder / "all")
        (self.folder / "merged").mkdir()
        # libFuzzer restarts itself through a shell without quoting, so it sees only these plain names.
        (self.folder / "fuzzer").symlink_to(self.target.binaries["libfuzzer"])
        command: Command = ["./fuzzer", f"-timeout={INPUT_LIMIT_SECONDS}", *flags, "merged", "all"]
        status = self.processes.run(
            command, self.log, MERGE_LIMIT_SECONDS, variables(self.target, self.folder), True
        )
        if self.processes.stopping.is_set():
            return []
        if status != 0:
            raise Error(f"cannot merge the {self.target.name} corpus:\n{tail(self.log, 2000)}")
        return corpus.files(self.folder / "merged")

    def new_inputs(self) -> list[Path]:
        return [path for path in self.folder.glob("afl/default/queue/id:*") if ",orig:" not in path.name]

    def crashes(self) -> list[Path]:
        patterns = ["crash-*", "leak-*", "oom-*", "afl/default/crashes/id:*"]
        return [path for pattern in patterns for path in self.folder.glob(pattern)]

    def hangs(self) -> list[Path]:
        return [*self.folder.glob("timeout-*"), *self.folder.glob("afl/default/hangs/id:*")]

    def target_output(self) -> str:
        return tail(self.folder / "stderr") or tail(self.log)

    def count(self) -> int:
        """How many inputs the engine has reported trying, so far."""
        counts = re.findall(r"^(?:#|stat::number_of_executed_units: )(\d+)\s", tail(self.log), re.MULTILINE)
        counts += re.findall(r"execs_done +: (\d+)", tail(self.folder / "afl/default/fuzzer_stats"))
        counts += re.findall(r", (\d+), \d+\n", tail(self.folder / "afl/default/plot_data", 512))
        return max(map(int, counts), default=0)
