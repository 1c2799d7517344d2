"""Findings: one folder for each distinct failure, with a small input and a readable account."""

import hashlib
import json
import re
import shlex
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from cli import Error
from engines import Outcome, Run
from minimise import minimise
from store import write_atomically, write_json

MINIMISE_SECONDS = 30
MAX_FINDINGS_PER_TARGET = 50
MAX_TRACE_LINES = 2000
NOISE = re.compile(r"^(\| |#\d|INFO: |Running: )| in fuzzer::|: Running 1 inputs")

OPEN, FIXED, UNREPEATABLE = "open", "fixed", "unrepeatable"


@dataclass
class Finding:
    target: str
    signature: str
    preload: str | None
    allow: str
    status: str
    count: int = 1
    minimised: bool = False

    @property
    def name(self) -> str:
        words = re.sub(r"[^a-z0-9]+", "-", self.signature.lower())[:48].strip("-")
        digest = hashlib.sha1(f"{self.signature}\0{self.preload or ''}".encode()).hexdigest()[:6]
        return f"{self.target}-{words}-{digest}"


class Findings:
    """Only one thread at a time may work on a target's findings."""

    def __init__(self, root: Path, announce: Callable[[str], None], interrupted: Callable[[], bool]) -> None:
        self.root = root
        self._announce = announce
        self._interrupted = interrupted
        self._known: dict[str, Finding] = {}
        for path in sorted(root.glob("*/finding.json")):
            try:
                finding = Finding(**json.loads(path.read_text()))
            except (ValueError, TypeError) as error:
                raise Error(f"{path} is damaged: {error}") from None
            if finding.name == path.parent.name:
                self._known[finding.name] = finding

    def all(self) -> list[Finding]:
        return list(self._known.values())

    def unfixed(self) -> list[Finding]:
        return [finding for finding in self.all() if finding.status != FIXED]

    def replay_command(self, finding: Finding) -> str:
        words = ["bazel", "run", "//fuzz:replay", "--", "--target", finding.target]
        words += ["--preload", finding.preload] if finding.preload else []
        words += ["--allow", finding.allow] if finding.allow else []
        return shlex.join([*words, str(self.root / finding.name / "input")])

    def _save(self, finding: Finding) -> None:
        write_json(self.root / finding.name / "finding.json", asdict(finding))
        self._known[finding.name] = finding

    def _write(self, finding: Finding, data: bytes, output: str) -> None:
        lines = output.splitlines()
        trace = [line[2:] for line in lines if line.startswith("| ")]
        if len(trace) > MAX_TRACE_LINES:
            trace = ["(the replay command prints the earlier ones)", *trace[-MAX_TRACE_LINES:]]
        rest = [line for line in lines if not NOISE.search(line)][-200:]
        account = [f"{finding.target}: {finding.signature}", "", "Replay:", self.replay_command(finding), ""]
        if finding.status == UNREPEATABLE:
            account += ["This input did not fail again by itself. It may depend on those run before it.", ""]
        account += ["Operations:", *trace, "", "Output:", *rest, ""]
        folder = self.root / finding.name
        write_atomically(folder / "input", data)
        write_atomically(folder / "report.txt", "\n".join(account).encode())
        self._save(finding)

    def _minimise(self, finding: Finding, run: Run) -> None:
        deadline = time.monotonic() + MINIMISE_SECONDS
        data = minimise(
            (self.root / finding.name / "input").read_bytes(),
            run.target.record_bytes,
            fails=lambda data: run.replay(data).signature == finding.signature,
            give_up=lambda: self._interrupted() or time.monotonic() > deadline,
        )
        outcome = run.replay(data)
        if outcome.signature == finding.signature:
            finding.minimised = not self._interrupted()
            self._write(finding, data, outcome.output)

    def add(self, run: Run, data: bytes, replayed: Outcome, engine_output: str) -> None:
        """Records an input that failed in an engine. `replayed` is how it then did by itself."""
        target = run.target
        outcome = replayed if replayed.status != 0 else Outcome(1, engine_output)
        status = OPEN if replayed.status != 0 else UNREPEATABLE
        finding = Finding(target.name, outcome.signature or "crash", target.preload, target.allow, status)
        known = self._known.get(finding.name)
        if known and known.status in (OPEN, status):
            known.count += 1
            self._save(known)
            return
        if (
            not known
            and sum(other.target == target.name for other in self.unfixed()) >= MAX_FINDINGS_PER_TARGET
        ):
            return
        folder = self.root / finding.name
        folder.mkdir(exist_ok=True)
        write_atomically(folder / "original", data)
        self._write(finding, data, outcome.output)
        self._announce(f"finding in {target.name}: {finding.signature}\n  {folder / 'report.txt'}")
        if status == OPEN:
            self._minimise(finding, run)

    def recheck(self, run: Run) -> None:
        """Replays a target's findings on today's code, and finishes what an interruption cut short."""
        for finding in self.all():
            if finding.target != run.target.name or finding.status == UNREPEATABLE:
                continue
            own_run = replace(run, target=run.target.on_allocator(finding.preload, finding.allow))
            folder = self.root / finding.name
            fails = any(own_run.replay((folder / name).read_bytes()).status for name in ("input", "original"))
            if finding.status == OPEN and not fails:
                self._announce(f"fixed in {finding.target}: {finding.signature}")
            finding.status = OPEN if fails else FIXED
            self._save(finding)
            if fails and not finding.minimised:
                self._minimise(finding, own_run)
