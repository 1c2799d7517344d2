"""Runs soak.c, and boils its samples down to a plot and tables."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import svg
from runner import HERE, Allocator, interleave, run_workload
from table import Table, markdown_table

LONGEST_CYCLE_SECONDS = 60

Sample = dict[str, float]


@dataclass
class Soak:
    cycle_count: int
    cycle_seconds: float
    samples: dict[str, list[Sample]]
    latency_ns: dict[str, dict[str, float]]

    def plot(self) -> str:
        def series(samples: list[Sample], key: str) -> svg.Points:
            return [(sample["seconds"], sample[key]) for sample in samples]

        lines = {name: series(samples, "resident") for name, samples in self.samples.items()}
        live = series(next(iter(self.samples.values())), "live")
        return svg.time_chart("Resident MiB through a daemon's days and nights", lines, "live", live)

    def summary(self) -> Table:
        table = Table(list(self.samples))
        for name, samples in self.samples.items():
            resident = [sample["resident"] for sample in samples]
            figures = {
                "mean resident MiB": statistics.mean(resident),
                "peak resident MiB": max(resident),
                "MiB as the last night ends": resident[-1],
                "most mappings": max(sample["mappings"] for sample in samples),
                **{f"{mark} call, ns": ns for mark, ns in self.latency_ns[name].items()},
            }
            for row, figure in figures.items():
                table.rows.setdefault(row, {})[name] = [figure]
        return table

    def flatness(self) -> str:
        """Mean resident MiB and most mappings, in up to six cycles from the first to the last."""

        def cell(samples: list[Sample], cycle: int) -> str:
            inside = [sample for sample in samples if sample["seconds"] // self.cycle_seconds == cycle]
            resident = statistics.mean(sample["resident"] for sample in inside)
            return f"{resident:.0f} / {max(sample['mappings'] for sample in inside)}"

        cycles = sorted({0, 1, *((self.cycle_count - 1) * quarter // 4 for quarter in range(1, 5))})
        rows = [[f"cycle {c + 1}", *(cell(samples, c) for samples in self.samples.values())] for c in cycles]
        return markdown_table(["mean MiB / most mappings", *self.samples], rows)


def run_soak(allocators: Sequence[Allocator], seconds: int, seed: int) -> Soak:
    cycle_count = max(2, round(seconds / LONGEST_CYCLE_SECONDS))
    arguments = [seconds, seconds / cycle_count, seed]

    def measure(allocator: Allocator, _run: int) -> str:
        print(f"soaking {allocator.name} for {seconds} s", flush=True)
        return run_workload(HERE / "soak.c", allocator, arguments, timeout=seconds + 300)

    results = {name: json.loads(found[0]) for name, found in interleave(allocators, measure, 1).items()}
    samples = {name: result["samples"] for name, result in results.items()}
    latency_ns = {name: result["latency_ns"] for name, result in results.items()}
    return Soak(cycle_count, seconds / cycle_count, samples, latency_ns)
