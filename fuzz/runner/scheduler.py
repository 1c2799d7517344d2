"""Shares the cores evenly among targets and engines, in turns."""

import math
import threading
import time
from dataclasses import dataclass

from cli import Error
from engines import ENGINES, Run
from processes import Processes
from store import Effort, State
from target_campaign import TargetCampaign

# Turns start short, so that every target is soon tried, and double, so that starting an engine costs little.
FIRST_TURN_SECONDS = 5
LONGEST_TURN_SECONDS = 300
MAX_ENGINE_FAILURES = 3


@dataclass
class Pairing:
    campaign: TargetCampaign
    engine: str
    effort: Effort  # over the directory's whole life
    charged_seconds: float = 0  # since this start, with turns in progress counted in full
    failures: int = 0  # in a row


class Scheduler:
    def __init__(
        self, campaigns: list[TargetCampaign], state: State, processes: Processes, core_seconds: float
    ) -> None:
        self._pairings = [
            Pairing(campaign, engine, state.effort.setdefault(f"{campaign.target.name}/{engine}", Effort()))
            for engine in ENGINES
            for campaign in campaigns
        ]
        self._state = state
        self._processes = processes
        self._longest_turn_seconds = min(LONGEST_TURN_SECONDS, core_seconds / len(self._pairings) / 3)
        self._active: dict[int, tuple[Pairing, Run]] = {}
        self._lock = threading.Lock()

    def activity(self) -> list[str]:
        return [
            f"{pairing.campaign.target.name}/{pairing.engine}" for pairing, _ in list(self._active.values())
        ]

    def run_count(self) -> int:
        with self._lock:
            finished = sum(effort.runs for effort in self._state.effort.values())
            return finished + sum(run.count() for _, run in self._active.values())

    def take_turn(self) -> bool:
        """False if there is nothing left to do."""
        with self._lock:
            choices = [pairing for pairing in self._pairings if pairing.campaign.fuzzable]
            if not choices or self._processes.stopping.is_set():
                return False
            pairing = min(choices, key=lambda pairing: pairing.charged_seconds)
            seconds = math.ceil(
                min(max(pairing.effort.seconds, FIRST_TURN_SECONDS), self._longest_turn_seconds)
            )
            pairing.charged_seconds += seconds
            run = pairing.campaign.new_run()
            self._active[threading.get_ident()] = pairing, run
        start = time.monotonic()
        outcome = pairing.campaign.fuzz(run, pairing.engine, seconds)
        with self._lock:
            del self._active[threading.get_ident()]
            pairing.effort.seconds += time.monotonic() - start
            pairing.effort.runs += run.count()
            explained = run.crashes() or run.hangs() or run.count() or self._processes.stopping.is_set()
            pairing.failures = pairing.failures + 1 if outcome.status != 0 and not explained else 0
        pairing.campaign.finish(run)
        with self._lock:
            pairing.charged_seconds += time.monotonic() - start - seconds
        if pairing.failures >= MAX_ENGINE_FAILURES:
            name = pairing.campaign.target.name
            raise Error(f"{pairing.engine} cannot run the {name} target:\n{outcome.output[-2000:].strip()}")
        return True
