"""One target's part of a campaign: its corpus, and what is done before and after each run."""

import contextlib
import shutil
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

import corpus
from cli import Error
from engines import Outcome, Run
from findings import Findings
from manifest import Target
from processes import Processes
from source_coverage import Meter
from store import Store

MIN_INPUTS_TO_PRUNE = 512
MAX_INPUTS = 10_000
MAX_CRASHES_PER_RUN = 32
MAX_HANGS_PER_RUN = 2


class TargetCampaign:
    def __init__(self, target: Target, store: Store, processes: Processes, findings: Findings, meter: Meter):
        self.target = target
        self.meter = meter
        self.input_count = 0
        self.fuzzable = True
        self._store = store
        self._processes = processes
        self._findings = findings
        self._corpus = store.folder(target.name, "corpus")
        self._held = store.folder(target.name, "held")
        self._runs = store.folder(target.name, "runs")
        self._count_after_pruning = 0
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def _scratch_run(self) -> Iterator[Run]:
        with self._store.scratch() as folder:
            yield Run(self.target, Path(folder), self._processes)

    def new_run(self) -> Run:
        """Unlike a scratch run, it outlasts a kill, and the next campaign harvests it."""
        return Run(self.target, Path(tempfile.mkdtemp(dir=self._runs)), self._processes)

    def prepare(self, seeds: list[Path]) -> None:
        with self._scratch_run() as run:
            outcome = run.replay(b"")
            if outcome.status != 0 and not outcome.signature:
                raise Error(f"the {self.target.name} target does not start:\n{outcome.output.strip()}")
            self._findings.recheck(run)
            if outcome.status != 0:
                self._findings.add(run, b"", outcome, "")
                self.fuzzable = False
        for path in corpus.files(self._held):
            path.replace(self._corpus / path.name)
        corpus.add(self._corpus, corpus.read(seeds))
        for folder in corpus.files(self._runs):
            self._harvest(Run(self.target, folder, self._processes))
        self._measure()

    def fuzz(self, run: Run, engine: str, seconds: float) -> Outcome:
        return run.afl(self._corpus, seconds) if engine == "afl" else run.libfuzzer(self._corpus, seconds)

    def finish(self, run: Run) -> None:
        with self._lock:
            self._harvest(run)
            self._prune()
            self._measure()

    def _harvest(self, run: Run) -> None:
        corpus.add(self._corpus, corpus.read(run.new_inputs()))
        crashes = sorted(corpus.read(run.crashes()), key=len)[:MAX_CRASHES_PER_RUN]
        hangs = sorted(corpus.read(run.hangs()), key=len)[:MAX_HANGS_PER_RUN]
        with self._scratch_run() as scratch:
            for data in crashes + hangs:
                replayed = scratch.replay(data)
                # A hang that does not repeat was a busy machine.
                if replayed.status != 0 or data in crashes:
                    self._findings.add(scratch, data, replayed, run.target_output())
                if replayed.status != 0:
                    # In the corpus it would end every run at its start.
                    with contextlib.suppress(FileNotFoundError):
                        (self._corpus / corpus.name_of(data)).replace(self._held / corpus.name_of(data))
        shutil.rmtree(run.folder)

    def _prune(self) -> None:
        """Each time the corpus doubles, drops the inputs that reach nothing that smaller ones miss."""
        inputs = corpus.files(self._corpus)
        limit = min(max(MIN_INPUTS_TO_PRUNE, 2 * self._count_after_pruning), 2 * MAX_INPUTS)
        if len(inputs) < limit or self._processes.stopping.is_set():
            return
        run = self.new_run()
        kept = sorted(corpus.read(run.merge(inputs)), key=len)[:MAX_INPUTS]
        self._harvest(run)
        if kept:
            corpus.add(self._corpus, kept)
            for name in {path.name for path in inputs} - set(map(corpus.name_of, kept)):
                (self._corpus / name).unlink(missing_ok=True)
            self._count_after_pruning = len(kept)

    def _measure(self) -> None:
        inputs = corpus.files(self._corpus)
        self.input_count = len(inputs)
        with self._scratch_run() as run:
            self.meter.update(run, inputs)
