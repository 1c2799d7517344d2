"""Names a failure from a target's output, the same way for every input and build that shows it."""

import re

FRAME = re.compile(r"^ +#\d+ 0x\w+ in (\w+) (?:\./)?(?:allocator|fuzz)/", re.MULTILINE)

# Each pattern, and whether it needs the innermost function of ours to tell bugs apart.
KINDS = [
    (r"^FINDING: (.+) in ", False),
    (r"runtime error: ([^:\n]+)", True),
    (r"ERROR: AddressSanitizer: ([\w-]+)", True),
    (r"ERROR: LeakSanitizer: (detected memory leaks)", True),
    (r"ERROR: libFuzzer: (timeout|out-of-memory)", False),
    (r"ERROR: UndefinedBehaviorSanitizer: ([\w-]+)", True),
    # The allocator's own diagnosis, unless the target was expecting one and went on.
    (r"^buddyheap: ([^(,\n]+).*\n=+\d+=+ ?ERROR: libFuzzer: deadly signal", False),
    (r"ERROR: libFuzzer: (deadly signal|fuzz target exited|fuzz target overwrites its const input)", True),
]


def signature(output: str) -> str | None:
    for pattern, needs_place in KINDS:
        if match := re.search(pattern, output, re.MULTILINE):
            kind = re.sub(r"(?<![\w-])-?(0x[0-9a-f]+|\d+)\b", "N", match[1]).strip()
            frame = FRAME.search(output, match.end())
            return f"{kind} in {frame[1]}" if needs_place and frame else kind
    return None
