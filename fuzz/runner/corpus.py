"""A folder of inputs, each named by its SHA-1 as libFuzzer names them.

An engine may add or delete files at any time.
"""

import contextlib
import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from store import write_atomically


def name_of(data: bytes) -> str:
    return hashlib.sha1(data).hexdigest()


def files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*"))


def read(paths: Iterable[Path]) -> Iterator[bytes]:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            yield path.read_bytes()


def add(folder: Path, inputs: Iterable[bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for data in inputs:
        path = folder / name_of(data)
        if not path.exists():
            write_atomically(path, data)


def snapshot(paths: Iterable[Path], folder: Path) -> list[Path]:
    """Copies inputs to where nothing will change them."""
    add(folder, read(paths))
    return files(folder)
