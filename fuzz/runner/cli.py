"""What the commands share: argument types, and how they end on an error."""

import argparse
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

UNIT_SECONDS = {"": 1, "d": 86400, "day": 86400, "h": 3600, "hr": 3600, "hour": 3600}
UNIT_SECONDS |= {"m": 60, "min": 60, "minute": 60, "s": 1, "sec": 1, "second": 1}


class Error(Exception):
    """A failure that is not a finding. Its message is for the user."""


def duration(text: str) -> float:
    """Seconds, from the likes of `90`, `30m`, `1.5 hours` or `1h30m`."""
    part = r"(\d+(?:\.\d+)?) *([a-z]*) *"
    parts = re.findall(part, text.lower())
    units = [UNIT_SECONDS.get(unit, UNIT_SECONDS.get(unit.removesuffix("s"))) for _, unit in parts]
    seconds = sum(float(number) * (unit or 0) for (number, _), unit in zip(parts, units, strict=True))
    if re.sub(part, "", text.lower()).strip() or None in units or "ms" in text.lower() or seconds <= 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a length of time such as 90s, 30m, 8h or 1h30m")
    return seconds


def format_duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def job_count(text: str) -> int:
    if not text.strip().isdecimal() or not 1 <= int(text) <= 1024:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to 1024")
    return int(text)


def user_path(text: str) -> Path:
    """A path as seen from where the user typed the command, which `bazel run` has left."""
    return Path(os.environ.get("BUILD_WORKING_DIRECTORY", "."), Path(text).expanduser()).resolve()


def library(text: str) -> str:
    """A library's path, or a bare name such as libjemalloc.so.2 for the dynamic loader to find."""
    path = user_path(text)
    if not path.is_file():
        if "/" in text:
            raise argparse.ArgumentTypeError(f"{path} is not a file")
        return text
    if re.search(r"[ :]", str(path)):
        raise argparse.ArgumentTypeError(f"LD_PRELOAD cannot name a path with a space or a colon: {path}")
    return str(path)


def new_parser(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"bazel run //fuzz:{name} --", description=description)
    parser.add_argument("--manifest", type=Path, required=True, help=argparse.SUPPRESS)
    return parser


def add_jobs(parser: argparse.ArgumentParser, what: str) -> None:
    cores = len(os.sched_getaffinity(0))
    parser.add_argument(
        "--jobs", type=job_count, default=cores, metavar="N", help=f"{what} (default: {cores})"
    )


def add_preload(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--preload", type=library, metavar="LIB", help="run the malloc target on this allocator"
    )
    parser.add_argument(
        "--allow",
        default="",
        metavar="NAMES",
        help="the differences from buddyheap's contract that it may show",
    )


def run_main(main: Callable[[], int]) -> NoReturn:
    try:
        sys.exit(main())
    except (Error, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
