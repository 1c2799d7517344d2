#!/usr/bin/env python3
"""Runs inputs through a fuzz target and prints their operations. Exits with 1 if one fails."""

import os
import shlex
import subprocess
from pathlib import Path

import cli
import engines
from manifest import Manifest


def main() -> int:
    parser = cli.new_parser("replay", __doc__)
    parser.add_argument("--target", required=True, metavar="NAME")
    cli.add_preload(parser)
    parser.add_argument(
        "--under", type=shlex.split, default=[], metavar="COMMAND", help="such as 'gdb --args'"
    )
    parser.add_argument("inputs", type=cli.user_path, nargs="+", metavar="INPUT")
    arguments = parser.parse_args()
    target = Manifest(arguments.manifest).targets_on([arguments.target], arguments.preload, arguments.allow)[
        0
    ]
    for path in arguments.inputs:
        if not path.is_file():
            raise cli.Error(f"{path} is not a file")
    limit_seconds = 0 if arguments.under else engines.INPUT_LIMIT_SECONDS
    command = [*arguments.under, target.binaries["libfuzzer"], f"-timeout={limit_seconds}", *arguments.inputs]
    environment = os.environ | engines.variables(target, Path()) | {"FUZZ_TRACE": "1"}
    if arguments.under:
        os.execvpe(command[0], command, environment)
    return 1 if subprocess.run(command, env=environment).returncode else 0


if __name__ == "__main__":
    cli.run_main(main)
