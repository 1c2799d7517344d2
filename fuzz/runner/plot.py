"""Coverage over time, as SVG."""

from html import escape

from cli import format_duration

WIDTH, HEIGHT = 900, 340
LEFT, RIGHT, TOP, BOTTOM = 56, 730, 14, 296
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#8c8c00", "#a0522d"]
TICK_SECONDS = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400]


def plot(history: list[tuple[float, dict[str, float]]], emphasised: str) -> str:
    series: dict[str, list[tuple[float, float]]] = {}
    for seconds, values in history:
        for name, percent in values.items():
            series.setdefault(name, []).append((seconds, percent))
    end = max([1.0] + [seconds for seconds, _ in history])

    def x(seconds: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * seconds / end, 1)

    def y(percent: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * percent / 100, 1)

    parts = [f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="Branch coverage over time">']
    for percent in range(0, 101, 20):
        parts.append(f'<path class="grid" d="M{LEFT} {y(percent)}H{RIGHT}"/>')
        parts.append(f'<text x="{LEFT - 8}" y="{y(percent) + 4}" text-anchor="end">{percent} %</text>')
    tick = next((tick for tick in TICK_SECONDS if end / tick <= 8), 86400 * int(end / 86400 / 8 + 1))
    for seconds in range(0, int(end) + 1, tick):
        parts.append(f'<path class="grid" d="M{x(seconds)} {BOTTOM}v5"/>')
        parts.append(
            f'<text x="{x(seconds)}" y="{BOTTOM + 20}" text-anchor="middle">{format_duration(seconds)}</text>'
        )
    parts.append(
        f'<text x="{x(end / 2)}" y="{HEIGHT - 4}" text-anchor="middle">time spent fuzzing (h:mm:ss)</text>'
    )
    spacing = min(20, (HEIGHT - TOP) // max(1, len(series)))
    for index, name in enumerate(sorted(series, key=lambda name: -series[name][-1][1])):
        points = series[name]
        colour = "currentColor" if name == emphasised else COLOURS[index % len(COLOURS)]
        dashes = "6 3" if index >= len(COLOURS) else "none"
        stroke = (
            f'stroke="{colour}" stroke-width="{3 if name == emphasised else 1.5}" stroke-dasharray="{dashes}"'
        )
        steps = "".join(f"H{x(seconds)}V{y(percent)}" for seconds, percent in points)
        row = TOP + 6 + spacing * index
        curve = f"M{x(points[0][0])} {y(points[0][1])}{steps}"
        parts.append(f'<path fill="none" {stroke} d="{curve}M{RIGHT + 14} {row}h18"/>')
        parts.append(f'<text x="{RIGHT + 38}" y="{row + 4}">{escape(name)} {points[-1][1]:.1f} %</text>')
    return "\n".join([*parts, "</svg>"])
