"""What the benchmark of the embedding interface compares, and how it is run. The programs are in api/."""

import os
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from runner import (
    HERE,
    ROOT,
    WORKLOAD_FLAGS,
    Allocator,
    build,
    installed_peers,
    interleave,
    run_workload,
    select,
)
from table import markdown_table, rounded

KIB = 1024
BUILT_LIBRARY = Path("allocator/dist/libbuddyheap.so.0").resolve()
BUILT_ARCHIVE = Path("allocator/dist/libbuddyheap.a").resolve()


@dataclass(frozen=True)
class Column:
    allocator: Allocator
    source: Path
    subject: str


@dataclass(frozen=True)
class Work:
    pattern: str
    count: int
    low_bytes: int
    high_bytes: int
    thread_counts: tuple[int, ...] = (1, 2)

    def name(self, threads: int) -> str:
        sizes = sorted({self.low_bytes, self.high_bytes})
        text = "-".join(f"{size // KIB}K" if size >= KIB else str(size) for size in sizes)
        shape = "" if self.pattern in ("list", "map") else f" of {text}"
        return f"{self.pattern} {self.count:,}{shape}" + (f", {threads} threads" if threads > 1 else "")


@dataclass(frozen=True)
class Group:
    title: str
    ours: list[Column]
    peers: dict[str, list[Column]]  # each kind gets a column of leads
    works: list[Work]

    def columns(self) -> list[Column]:
        return self.ours + [column for kind in self.peers.values() for column in kind]


def linked(name: str, source: str, subject: str, *flags: str) -> Column:
    return Column(Allocator(name, link_flags=("-std=c++17", *flags)), HERE / f"api/{source}.cc", subject)


def ours(*subjects: str) -> list[Column]:
    flags = (f"-I{ROOT}/allocator/include", str(BUILT_LIBRARY), f"-Wl,-rpath,{BUILT_LIBRARY.parent}")
    return [linked(subject, "ours", subject, *flags) for subject in subjects]


def rivals(*subjects: str) -> list[Column]:
    return [linked(subject, "rivals", subject, "-lapr-1") for subject in subjects]


def mimalloc3(subject: str) -> list[Column]:
    prefix = os.environ.get("MIMALLOC3_PREFIX")
    flags = (f"-I{prefix}/include", f"{prefix}/lib/libmimalloc.so", f"-Wl,-rpath,{prefix}/lib")
    return [linked("mimalloc3", "mimalloc", subject, *flags)] if prefix else []


def preloaded(allocator: Allocator, subject: str) -> Column:
    return Column(allocator, HERE / "api/malloc.cc", subject)


def mallocs(subject: str = "malloc") -> list[Column]:
    peers = [peer for peer in installed_peers().values() if not peer.link_flags]
    return [preloaded(peer, subject) for peer in peers] + mimalloc3(subject)


def pool_works(low_bytes: int, high_bytes: int, large: tuple[int, int]) -> list[Work]:
    small = [Work(p, n, low_bytes, high_bytes) for p, n in (("pair", 500), ("batch", 500), ("churn", 4000))]
    many, exchange = (
        Work("batch", 50_000, low_bytes, high_bytes),
        Work("exchange", 500, low_bytes, high_bytes, (2,)),
    )
    return [*small, many, exchange, Work("batch", 64, *large)]


def groups() -> dict[str, Group]:
    pools = {"malloc": mallocs(), "pools": rivals("pmr-sync", "pmr-unsync", "pool_alloc")}
    regions = {"malloc": mallocs(), "regions": rivals("obstack", "apr", "pmr-monotonic")}
    heaps = {"mimalloc": [linked("mimalloc2", "mimalloc", "heap", "-lmimalloc"), *mimalloc3("heap")]}
    shared = Allocator("shared", str(BUILT_LIBRARY))
    static = linked("static", "malloc", "malloc", str(BUILT_ARCHIVE))
    readers = [
        preloaded(installed_peers()[n], call) for n, call in (("glibc", "mallinfo2"), ("jemalloc", "mallctl"))
    ]
    return {
        "pool": Group(
            "fixed-size pools",
            ours("pool", "private-pool", "counted-pool"),
            pools,
            pool_works(64, 64, (16 * KIB, 16 * KIB)),
        ),
        "set": Group("a set of four pools", ours("set"), pools, pool_works(8, 512, (KIB, 16 * KIB))),
        "sgi": Group("SGI pools", ours("sgi", "private-sgi"), pools, pool_works(8, 128, (129, KIB))),
        "region": Group(
            "regions",
            ours("region"),
            regions,
            [
                Work("lifetime", 20, 8, 128),
                Work("batch", 500, 8, 128),
                Work("batch", 50_000, 8, 128),
                Work("batch", 64, KIB, 16 * KIB),
            ],
        ),
        "heap": Group(
            "heaps",
            ours("heap", "first-fit", "worst-fit", "private-heap", "in-memory"),
            heaps,
            [
                Work("batch", 500, 8, 512),
                Work("churn", 4000, 8, 512),
                Work("churn", 500, KIB, 64 * KIB),
                Work("churn", 16, 64 * KIB, 1024 * KIB),
                Work("lifetime", 5000, 8, 512),
            ],
        ),
        "pages": Group(
            "pages",
            ours("pages"),
            {"aligned_alloc": mallocs("aligned_alloc")},
            [Work("batch", 64, 4 * KIB, 4 * KIB), Work("churn", 64, 4 * KIB, 256 * KIB)],
        ),
        "batches": Group(
            "batches",
            ours("batches"),
            {"single calls": ours("heap"), "malloc": mallocs()},
            [Work("batch", 500, 64, 64), Work("batch", 64, 16 * KIB, 16 * KIB)],
        ),
        "c++": Group(
            "C++ containers",
            ours("sgi", "pool", "heap", "sgi-resource"),
            pools,
            [Work("list", 500, 48, 48), Work("map", 500, 48, 48)],
        ),
        "link": Group(
            "malloc, by kind of link",
            [static, preloaded(shared, "malloc")],
            {"malloc": mallocs()},
            [Work("batch", 500, 8, 512), Work("churn", 500, KIB, 64 * KIB)],
        ),
        "stats": Group(
            "reading statistics",
            ours("stats"),
            {"peers": readers},
            [Work("read", count, 8, 512) for count in (10_000, 100_000)],
        ),
    }


def measure_row(group: Group, work: Work, threads: int, runs: int) -> dict[str, float]:
    """The median for each column that the work suits."""
    columns = {column.allocator.name: column for column in group.columns()}

    def measure(allocator: Allocator, _run: int) -> list[float]:
        column = columns[allocator.name]
        arguments = [column.subject, work.pattern, work.count, work.low_bytes, work.high_bytes, threads]
        return [float(word) for word in run_workload(column.source, allocator, arguments).split()]

    results = interleave([column.allocator for column in columns.values()], measure, runs)
    return {name: statistics.median(run[0] for run in found) for name, found in results.items() if found[0]}


def cells(group: Group, figures: dict[str, float]) -> list[str]:
    def known(columns: Sequence[Column]) -> list[float]:
        return [figures[c.allocator.name] for c in columns if c.allocator.name in figures]

    def cell(figure: float | None) -> str:
        text = "" if figure is None else rounded(figure) if figure >= 10 else f"{figure:.2f}"
        return f"**{text}**" if figure == min(figures.values()) else text

    leads = [
        " / ".join(f"{min(known(kind)) / own:.2f}" for own in known(group.ours))
        for kind in group.peers.values()
    ]
    return [cell(figures.get(column.allocator.name)) for column in group.columns()] + leads


def run_api(runs: int, only: str | None = None) -> list[str]:
    """Gives a Markdown table for each group, and prints each row as it is done.

    `only` names groups, patterns or both.
    """
    known = groups()
    patterns = sorted({work.pattern for group in known.values() for work in group.works})
    names = select([*known, *patterns], only and only.lower())
    wanted = [name for name in names if name in patterns] or patterns
    chosen = [known[name] for name in names if name in known] or list(known.values())
    chosen = [group for group in chosen if any(work.pattern in wanted for work in group.works)]
    builds = {(c.source, *WORKLOAD_FLAGS, *c.allocator.link_flags) for g in chosen for c in g.columns()}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda arguments: build(*arguments), builds))
    tables = []
    for group in chosen:
        names = [column.allocator.name for column in group.columns()]
        header = [f"{group.title}, ns", *names, *(f"lead over {kind}" for kind in group.peers)]
        print("\n" + " | ".join(header), flush=True)
        rows = []
        for work in (work for work in group.works if work.pattern in wanted):
            for threads in work.thread_counts:
                rows.append([work.name(threads), *cells(group, measure_row(group, work, threads, runs))])
                print(
                    f"{rows[-1][0]:36}",
                    *(f"{cell.strip('*'):>7}" for cell in rows[-1][1:]),
                    sep=" |",
                    flush=True,
                )
        tables.append(markdown_table(header, rows))
    return tables
