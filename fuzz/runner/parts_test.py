#!/usr/bin/env python3
"""Tests the runners' parts that need no fuzzer."""

import argparse
import shlex
import tempfile
import unittest
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import cli
import store
from findings import OPEN, Finding, Findings
from minimise import minimise
from plot import plot
from signature import signature
from source_coverage import FileCoverage, Share, branch_share, union

ABORT = "==1== ERROR: libFuzzer: deadly signal"
STACK = """
    #0 0x55d in __asan_memcpy (/x/heap+0xa1) (BuildId: 03)
    #1 0x55e in move_block ./allocator/heap.c:{line}:5
    #2 0x55f in model_request ./fuzz/harness/model.c:327:9
"""


class PartsTest(unittest.TestCase):
    def test_durations_as_people_type_them(self):
        for text, seconds in {"90": 90, "90s": 90, "8H": 28800, " 1.5 hours": 5400, "1h 30m": 5400}.items():
            self.assertEqual(cli.duration(text), seconds)
        for text in ["", "0", "-5", "soon", "8x", "500ms", "1:30"]:
            self.assertRaises(argparse.ArgumentTypeError, cli.duration, text)

    def test_signatures_ignore_addresses_sizes_and_lines(self):
        expected = {
            "FINDING: overlap in malloc\n  {line} bytes\n" + ABORT: "overlap",
            "==1==ERROR: AddressSanitizer: use-after-poison on 0x{line}": "use-after-poison in move_block",
            "a.c:{line}:1: runtime error: index {line} out of bounds": "index N out of bounds in move_block",
            "buddyheap: double free in free(0x{line})\n" + ABORT: "double free in free",
            "==1== ERROR: libFuzzer: timeout after {line} seconds": "timeout",
            ABORT: "deadly signal in move_block",
            "Done {line} runs": None,
        }
        for output, name in expected.items():
            for line in 7, 123:
                self.assertEqual(signature((output + STACK).format(line=line)), name)

    def test_minimising_keeps_whole_records_and_lowers_fields(self):
        def fails(data):
            codes = data[::8]
            return 7 in codes and 200 in codes[codes.index(7) :]

        data = b"".join(bytes([code] * 8) for code in range(256)) + b"odd"
        self.assertEqual(minimise(data, 8, fails, lambda: False), bytes([7, *[0] * 7, 200, *[0] * 7]))
        self.assertEqual(minimise(data, 8, fails, lambda: True), data)

    def test_history_is_bounded_and_keeps_both_ends(self):
        state = store.State()
        for state.seconds in range(2 * store.MAX_HISTORY_POINTS):
            state.record({})
        times = [seconds for seconds, _ in state.history]
        self.assertEqual((len(times), times[0], times[-1]), (store.MAX_HISTORY_POINTS, 0, state.seconds))
        self.assertLessEqual(max(b - a for a, b in zip(times, times[1:], strict=False)), 4)

    def test_a_branch_counts_once_across_targets(self):
        first = {"a.c": FileCoverage(branches=Counter({(1, True): 5, (1, False): 0, (2, True): 0}))}
        second = {"a.c": FileCoverage(branches=Counter({(1, True): 1, (1, False): 2, (2, True): 0}))}
        self.assertEqual(branch_share(union([first, second]).values()), Share(2, 3))
        self.assertEqual(str(Share(9999, 10000)), "99.9 % (9999 of 10000)")

    def test_names_stay_text(self):
        svg = ElementTree.fromstring(plot([(0, {"<b>&": 1}), (90000, {"<b>&": 50})], ""))
        self.assertIn("<b>& 50.0 %", [text.text for text in svg.iter("text")])
        finding = Finding("heap", "../<odd> $(name)", "/a;b.so", "", OPEN)
        self.assertRegex(finding.name, r"^heap-odd-name-\w{6}$")
        command = Findings(Path("/it's here"), print, bool).replay_command(finding)
        self.assertEqual(shlex.split(command)[-2:], ["/a;b.so", f"/it's here/{finding.name}/input"])

    def test_format_1_still_opens(self):
        with tempfile.TemporaryDirectory() as name:
            root = Path(name)
            (root / "campaign.json").write_text(
                '{"format": 1, "seconds": 9, "effort": {"heap/afl": {"seconds": 4, "runs": 7}},'
                ' "history": [[3, {"heap": 50}]]}'
            )
            folder = root / "findings/heap-overlap-in-malloc-38563b"
            folder.mkdir(parents=True)
            (folder / "finding.json").write_text(
                '{"target": "heap", "signature": "overlap in malloc", "preload": null, "allow": "",'
                ' "status": "open", "count": 2, "minimised": true}'
            )
            expected = store.State(9, {"heap/afl": store.Effort(4, 7)}, [(3, {"heap": 50})])
            self.assertEqual(store.Store(root).load(), expected)
            self.assertEqual([each.count for each in Findings(root / "findings", print, bool).unfixed()], [2])

    def test_a_directory_that_is_not_ours_is_left_alone(self):
        for state, message in (None, "not a campaign"), ('{"format": 2}', "format 2"), ("{", "damaged"):
            with tempfile.TemporaryDirectory() as name:
                root = Path(name)
                (root / "work").mkdir()
                (root / "work/mine").touch()
                if state:
                    (root / "campaign.json").write_text(state)
                self.assertRaisesRegex(cli.Error, message, store.Store(root).claim)
                self.assertTrue((root / "work/mine").exists())


if __name__ == "__main__":
    unittest.main()
