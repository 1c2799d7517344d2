"""A campaign's report: a summary page, and a page for each source file. It needs no network."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from pathlib import Path
from urllib.parse import quote

from cli import format_duration
from engines import ENGINES
from findings import Findings
from plot import plot
from source_coverage import Coverage, FileCoverage, branch_share, line_share
from store import State, write_atomically
from target_campaign import TargetCampaign

TOTAL_SERIES = "together"

STYLE = """
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .8rem; text-align: right; border-bottom: 1px solid #8884; }
th:first-child, td:first-child { text-align: left; }
svg { max-width: 900px; font-size: 13px; fill: currentColor; }
.grid { stroke: #8885; }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #8882; padding: .5rem; }
.source { font: 13px/1.35 monospace; }
.source td, .source th { border: 0; padding: 0 .6rem; text-align: right; }
.source tr > :last-child { text-align: left; white-space: pre; width: 100%; }
.missed { background: #e5393544; }
.partial { background: #fbc02d55; }
"""


@dataclass(frozen=True)
class Subject:
    state: State
    parts: list[TargetCampaign]
    findings: Findings
    coverage: Coverage
    scope: str
    source_root: Path
    unlinked: list[str]


def _page(title: str, body: Iterable[str]) -> bytes:
    head = f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
    head += (
        f'<meta name="viewport" content="width=device-width"><style>{STYLE}</style><h1>{escape(title)}</h1>'
    )
    return "\n".join([head, *body]).encode()


def _row(cells: Iterable[object], tag: str = "td", style: str = "") -> str:
    """Cells are HTML."""
    return f'<tr class="{style}">' + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>"


def _page_name(source: str) -> str:
    return source.replace("/", "--") + ".html"


def _source_page(name: str, text: str, file: FileCoverage) -> bytes:
    taken: dict[int, list[bool]] = defaultdict(list)
    for branch, count in file.branches.items():
        taken[branch[0]].append(count > 0)
    body = [
        f'<p><a href="index.html">Summary</a>. Branches: {branch_share([file])}.',
        f"Lines: {line_share([file])}.",
        '<span class="missed">Never run.</span> <span class="partial">A branch never taken.</span></p>',
        '<table class="source">',
        _row(["line", "runs", "branches", ""], "th"),
    ]
    for number, line in enumerate(text.split("\n"), 1):
        ways = taken[number]
        style = "missed" if file.lines.get(number) == 0 else "" if all(ways) else "partial"
        cells = [number, file.lines.get(number, ""), f"{sum(ways)}/{len(ways)}" if ways else "", escape(line)]
        body.append(_row(cells, style=style))
    return _page(name, [*body, "</table>"])


def _findings_section(findings: Findings) -> Iterable[str]:
    yield "<h2>Findings</h2>"
    if not findings.all():
        yield "<p>None.</p>"
    for finding in findings.all():
        link = f"../findings/{quote(finding.name)}/report.txt"
        yield f'<p><a href="{link}">{escape(finding.target)}: {escape(finding.signature)}</a>'
        yield f"({escape(finding.status)}; times seen: {finding.count})</p>"
        yield f"<pre>{escape(findings.replay_command(finding))}</pre>"


def _targets_section(subject: Subject) -> Iterable[str]:
    yield "<h2>Targets</h2><table>"
    yield _row(
        ["target", "corpus", "libFuzzer runs", "time", "AFL++ runs", "time", "branches it links"], "th"
    )
    for part in subject.parts:
        target = part.target
        cells = [
            escape(target.name + (f" on {target.preload}" if target.preload else "")),
            f"{part.input_count:,}",
        ]
        for engine in ENGINES:
            effort = subject.state.effort[f"{target.name}/{engine}"]
            cells += [f"{effort.runs:,}", format_duration(effort.seconds)]
        yield _row([*cells, branch_share(part.meter.coverage.values()) if part.meter.coverage else "-"])
    yield "</table>"


def _files_section(subject: Subject) -> Iterable[str]:
    yield "<h2>Coverage by file</h2><table>"
    yield _row(["file", "branches", "lines"], "th")
    for name, file in subject.coverage.items():
        link = f'<a href="{quote(_page_name(name))}">{escape(name)}</a>'
        yield _row([link, branch_share([file]), line_share([file])])
    files = subject.coverage.values()
    yield _row([escape(subject.scope), branch_share(files), line_share(files)], "th")
    yield "</table>"
    if subject.unlinked:
        yield f"<p>In none of these targets, and not counted: {escape(', '.join(subject.unlinked))}.</p>"


def write(subject: Subject, folder: Path) -> Path:
    pages = {
        _page_name(name): _source_page(name, (subject.source_root / name).read_text(errors="replace"), file)
        for name, file in subject.coverage.items()
    }
    branches = branch_share(subject.coverage.values()) if subject.coverage else "not measured"
    summary = [
        f"<p>Time spent fuzzing: {format_duration(subject.state.seconds)}.",
        f"Findings to fix: <b>{len(subject.findings.unfixed())}</b>.",
        f"Branch coverage of {escape(subject.scope)}: <b>{branches}</b>.</p>",
        *_findings_section(subject.findings),
        "<h2>Branch coverage over time</h2>",
        plot(subject.state.history, TOTAL_SERIES),
        *_targets_section(subject),
        *_files_section(subject),
    ]
    pages["index.html"] = _page("buddyheap fuzzing campaign", summary)
    for name, page in pages.items():
        write_atomically(folder / name, page)
    for path in folder.glob("*.html"):
        if path.name not in pages:
            path.unlink()
    return folder / "index.html"
