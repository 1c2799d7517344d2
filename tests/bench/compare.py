#!/usr/bin/env python3
"""Runs a suite of workloads under several allocators, interleaved, and prints them side by side.

The first NAME=LIB is the subject, by default buddyheap as Bazel built it; the others are its peers, by
default the installed ones. LIB may be followed by one ,VAR=VALUE; an empty LIB is glibc.
A ratio above 1 means that the subject is ahead.
"""

import argparse

from runner import HERE, USER_FOLDER, choose_allocators, positive, run_suite
from table import MEAN


def main() -> None:
    parser = argparse.ArgumentParser(prog="compare", description=__doc__)
    parser.add_argument("suite", help="speed, further, memory, process, or a C file of the same form")
    parser.add_argument("allocators", nargs="*", default=[], metavar="NAME=LIB")
    parser.add_argument("--only", help="comma-separated workloads")
    parser.add_argument("--threads", type=positive, default=1)
    parser.add_argument("--runs", type=positive, default=3)
    parser.add_argument("--jobs", type=positive, default=1, help="allocators run at once; for memory only")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the data; for memory only")
    options = vars(parser.parse_intermixed_args())
    suite = options.pop("suite")
    source = USER_FOLDER / suite if suite.endswith(".c") else HERE / f"{suite}.c"
    if not source.is_file():
        parser.error(f"no such suite: {suite}")
    allocators = choose_allocators(options.pop("allocators"), with_tuned="memory" in source.stem)
    table = run_suite(source, allocators, **options)
    print(table.text_row(MEAN))
    print(table.verdict())


if __name__ == "__main__":
    main()
