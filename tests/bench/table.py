"""Figures of several allocators side by side. Less is better, and the first column is the subject."""

import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

MEAN = "geometric mean"


def rounded(figure: float) -> str:
    decimals = 0 if figure >= 100 or isinstance(figure, int) else 1 if figure >= 10 else 3
    return f"{figure:,.{decimals}f}"


def markdown_table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


@dataclass
class Table:
    columns: list[str]
    rows: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # a figure per run
    live: dict[str, float] = field(default_factory=dict)  # MiB, for rows of resident memory

    @property
    def subject(self) -> str:
        return self.columns[0]

    def medians(self, name: str) -> dict[str, float]:
        if name == MEAN:
            rows = [self.medians(row) for row in self.rows]
            return {c: statistics.geometric_mean(row[c] for row in rows) for c in self.columns}
        return {column: statistics.median(runs) for column, runs in self.rows[name].items()}

    def best_peer(self, figures: Mapping[str, float]) -> str:
        return min(self.columns[1:], key=figures.__getitem__)

    def lead(self, name: str) -> float:
        """Above 1 when the subject is ahead of every peer."""
        figures = self.medians(name)
        return figures[self.best_peer(figures)] / figures[self.subject]

    def noise(self, name: str) -> float:
        """Half the range of the runs as a share of their median, for the median allocator."""
        spreads = [(max(runs) - min(runs)) / 2 / statistics.median(runs) for runs in self.rows[name].values()]
        return statistics.median(spreads)

    def verdict(self) -> str:
        worst, best = min(self.rows, key=self.lead), self.best_peer(self.medians(MEAN))
        return f"lead {self.lead(MEAN):.2f} over {best}; worst row {self.lead(worst):.2f} ({worst})"

    def text_header(self) -> str:
        return f"{'':15}" + "".join(f"{column:>11}" for column in self.columns) + "   best peer / subject"

    def text_row(self, name: str) -> str:
        figures = "".join(f"{figure:11.3f}" for figure in self.medians(name).values())
        live = f"   live {self.live[name]:.1f}" if name in self.live else ""
        return f"{name:15}{figures}   {self.lead(name):.2f}{live}"

    def markdown(self, title: str, with_mean: bool = True) -> str:
        """The best figure of each row is bold."""
        repeated = any(len(row[self.subject]) > 1 for row in self.rows.values())

        def cells(name: str) -> list[str]:
            figures = self.medians(name).values()
            row = [name]
            if self.live:
                row.append(rounded(self.live[name]) if name in self.live else "")
            row += [f"**{rounded(f)}**" if f == min(figures) else rounded(f) for f in figures]
            row.append(f"{self.lead(name):.2f}")
            if repeated:
                row.append(f"±{self.noise(name):.0%}" if name != MEAN else "")
            return row

        header = [title, *["live"] * bool(self.live), *self.columns, "lead", *["noise"] * repeated]
        return markdown_table(header, map(cells, [*self.rows, *[MEAN] * with_mean]))
