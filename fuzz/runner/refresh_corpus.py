#!/usr/bin/env python3
"""Replaces fuzz/corpus with the few inputs, of its own and a campaign's, that reach every edge that they
all reach. Files that have been given a name, such as regression tests, stay."""

import os
import re
import tempfile
from pathlib import Path

import cli
import corpus
from engines import Run
from manifest import Manifest
from processes import Processes, tail
from store import Store


def refresh(run: Run, found: Path, committed: Path) -> None:
    unnamed = [path for path in corpus.files(committed) if re.fullmatch("[0-9a-f]{40}", path.name)]
    if not corpus.files(found):
        return
    kept = run.merge(unnamed + corpus.files(found), ["-set_cover_merge=1", "-use_counters=0"])
    if not kept or run.crashes() or run.hangs():
        raise cli.Error(f"the {run.target.name} corpus does not replay cleanly:\n{tail(run.log, 2000)}")
    corpus.add(committed, corpus.read(kept))
    for name in {path.name for path in unnamed} - {path.name for path in kept}:
        (committed / name).unlink()
    sizes = [path.stat().st_size for path in corpus.files(committed)]
    print(f"{run.target.name}: {len(sizes)} inputs, {sum(sizes):,} bytes")


def main() -> int:
    parser = cli.new_parser("refresh_corpus", __doc__)
    parser.add_argument("--dir", type=cli.user_path, required=True, help="the campaign, which may be running")
    parser.add_argument(
        "--target", action="append", default=[], metavar="NAME", help="only this one; repeatable"
    )
    arguments = parser.parse_args()
    store = Store(arguments.dir)
    store.load()
    committed = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"], "fuzz/corpus")
    for target in Manifest(arguments.manifest).targets(arguments.target):
        with tempfile.TemporaryDirectory() as folder:
            run = Run(target, Path(folder), Processes())
            refresh(run, store.folder(target.name, "corpus"), committed / target.name)
    return 0


if __name__ == "__main__":
    cli.run_main(main)
