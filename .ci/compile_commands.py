#!/usr/bin/env python3
"""Prints a compilation database for clang-tidy and editors, from the commands that Bazel runs."""

import json
import os
import subprocess

QUERY = ["bazel", "aquery", "--output=jsonproto", "--ui_event_filters=-info", "--noshow_progress"]
# //... leaves out manual targets.
ACTIONS = 'mnemonic("CppCompile", //... + //tests/bench/api:subjects)'


def main() -> None:
    actions = json.loads(subprocess.check_output([*QUERY, ACTIONS]))["actions"]
    # A source is built once per variant. The shortest command is the one with no sanitizer.
    commands = sorted((action["arguments"] for action in actions), key=len, reverse=True)
    by_source = {command[command.index("-c") + 1]: command for command in commands}
    database = [{"directory": os.getcwd(), "file": f, "arguments": c} for f, c in sorted(by_source.items())]
    print(json.dumps(database, indent=1))


if __name__ == "__main__":
    main()
