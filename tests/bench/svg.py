"""The two kinds of chart in the docs. An allocator keeps its colour from chart to chart."""

import html
import itertools
import math
from collections.abc import Mapping, Sequence

from table import MEAN, Table

WIDTH, RIGHT, TOP = 860, 835, 64
# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ["#d55e00", "#999999", "#0072b2", "#009e73", "#cc79a7", "#000000", "#56b4e9"]
GRID, SHADE = "#dddddd", "#e6e6e6"

Points = Sequence[tuple[float, float]]


def element(tag: str, text: str = "", **attributes: object) -> str:
    values = {
        key: round(value, 1) if isinstance(value, float) else value for key, value in attributes.items()
    }
    pairs = "".join(f' {key.replace("_", "-")}="{html.escape(str(value))}"' for key, value in values.items())
    return f"<{tag}{pairs}>{html.escape(text)}</{tag}>"


def colours_for(names: Sequence[str]) -> dict[str, str]:
    return dict(zip(names, itertools.cycle(COLOURS)))


def document(title: str, legend: Mapping[str, str], height: int, body: list[str]) -> str:
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12">',
        element("title", title),
        element("rect", width=WIDTH, height=height, fill="white"),
        element("text", title, x=16, y=22, font_size=14, font_weight="bold"),
    ]
    for index, (name, colour) in enumerate(legend.items()):
        parts.append(element("circle", cx=22 + 102 * index, cy=42, r=5, fill=colour))
        parts.append(element("text", name, x=32 + 102 * index, y=46))
    return "\n".join([*parts, *body, "</svg>\n"])


def ratio_chart(title: str, table: Table) -> str:
    """A row per workload, with a dot per peer at its multiple of the subject's figure."""
    left, row_height = 130, 22
    ratios = {}
    for name in [*table.rows, MEAN]:
        figures = table.medians(name)
        ratios[name] = {peer: math.log2(figures[peer] / figures[table.subject]) for peer in table.columns[1:]}
    powers = [power for row in ratios.values() for power in row.values()]
    low, high = math.floor(min(-1, *powers)), math.ceil(max(1, *powers))
    bottom = TOP + row_height * len(ratios)
    colours = colours_for(table.columns)

    def x_of(power: float) -> float:
        return left + (RIGHT - left) * (power - low) / (high - low)

    body = []
    for tick in range(low, high + 1):
        x, colour = x_of(tick), GRID if tick else colours[table.subject]
        body.append(
            element("line", x1=x, x2=x, y1=TOP, y2=bottom, stroke=colour, stroke_width=1 if tick else 2)
        )
        label = f"{2**tick}×" if tick >= 0 else f"1/{2**-tick}"
        body.append(element("text", label, x=x, y=bottom + 16, text_anchor="middle"))
    for index, (name, row) in enumerate(ratios.items()):
        y, weight = TOP + row_height * (index + 0.5), "bold" if name == MEAN else "normal"
        body.append(element("line", x1=left, x2=RIGHT, y1=y, y2=y, stroke=GRID))
        body.append(element("text", name, x=left - 10, y=y + 4, text_anchor="end", font_weight=weight))
        for peer, power in row.items():
            body.append(element("circle", cx=x_of(power), cy=y, r=5, fill=colours[peer], fill_opacity=0.85))
    return document(title, colours, bottom + 28, body)


def round_ticks(most: float) -> list[float]:
    """From zero to the first tick at or above `most`, in steps of 1, 2 or 5 times a power of ten."""
    unit = 10.0 ** math.floor(math.log10(most / 8))
    step = next(unit * factor for factor in (1, 2, 5, 10) if most / (unit * factor) <= 8)
    return [step * index for index in range(math.ceil(most / step) + 1)]


def time_chart(title: str, lines: Mapping[str, Points], area_name: str, area: Points) -> str:
    """Lines over a shaded area, against seconds. The first line is drawn heavier, and on top."""
    left, bottom, end = 56, 380, area[-1][0]
    y_ticks = round_ticks(max(y for points in [area, *lines.values()] for _, y in points))
    colours = colours_for(list(lines))

    def place(seconds: float, value: float) -> tuple[float, float]:
        return left + (RIGHT - left) * seconds / end, bottom - (bottom - TOP) * value / y_ticks[-1]

    def path(points: Points) -> str:
        return " ".join("{:.1f},{:.1f}".format(*place(*point)) for point in points)

    body = [element("polygon", points=path([(area[0][0], 0), *area, (end, 0)]), fill=SHADE)]
    for tick in y_ticks:
        y = place(0, tick)[1]
        body.append(element("line", x1=left, x2=RIGHT, y1=y, y2=y, stroke=GRID))
        body.append(element("text", f"{tick:g}", x=left - 8, y=y + 4, text_anchor="end"))
    for tick in round_ticks(end)[:-1]:
        body.append(element("text", f"{tick:g} s", x=place(tick, 0)[0], y=bottom + 18, text_anchor="middle"))
    for index, (name, points) in reversed(list(enumerate(lines.items()))):
        width = 1.3 if index else 2.6
        body.append(
            element("polyline", points=path(points), fill="none", stroke=colours[name], stroke_width=width)
        )
    return document(title, {**colours, area_name: SHADE}, bottom + 30, body)
