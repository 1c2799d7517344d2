#!/usr/bin/env python3
"""Tests the measuring tools themselves. Nothing here asserts a speed."""

import unittest
from xml.etree import ElementTree

import svg
from report import put_section
from runner import HERE, Allocator, run_suite, run_workload
from soak import run_soak
from table import MEAN, Table

GLIBC = Allocator("glibc")


def sample_table(subject="ours"):
    rows = {"a": ([1, 2, 3], [4, 4, 4], [16, 16, 16]), "b": ([8, 8, 8], [16, 16, 16], [2, 2, 2])}
    columns = [subject, "steady", "uneven"]
    return Table(columns, {name: dict(zip(columns, row, strict=True)) for name, row in rows.items()})


class Figures(unittest.TestCase):
    def test_lead_is_over_the_best_single_peer(self):
        table = sample_table()
        self.assertAlmostEqual(table.medians(MEAN)["ours"], 4)
        self.assertEqual(table.verdict(), "lead 1.41 over uneven; worst row 0.25 (b)")

    def test_markdown_marks_a_loss(self):
        self.assertIn("| b | 8 | 16 | **2** | 0.25 |", sample_table().markdown("seconds"))

    def test_names_stay_text_in_a_chart(self):
        name = '<b a="&">'
        chart = ElementTree.fromstring(svg.ratio_chart("title", sample_table(name)))
        self.assertIn(name, [element.text for element in chart])

    def test_a_section_is_replaced_and_the_prose_kept(self):
        page = put_section(put_section("intro\n", "speed", "old") + "prose\n", "speed2", "other")
        self.assertEqual(put_section(page, "speed", "new"), page.replace("old", "new"))


class Workloads(unittest.TestCase):
    def test_a_library_without_malloc_is_refused(self):
        with self.assertRaisesRegex(SystemExit, "does not provide malloc"):
            run_workload(HERE / "memory.c", Allocator("impostor", "libm.so.6"), [])

    def test_scale_multiplies_the_live_bytes(self):
        allocators = [GLIBC, Allocator("again")]
        table = run_suite(HERE / "memory.c", allocators, runs=1, only="steady", scale=0.05)
        self.assertAlmostEqual(table.live["steady"], 10, delta=2)

    def test_soak_samples_every_cycle(self):
        soak = run_soak([GLIBC], seconds=1, seed=1)
        self.assertEqual(len(soak.samples["glibc"]), 160)
        latencies = list(soak.latency_ns["glibc"].values())
        self.assertEqual(latencies, sorted(latencies))
        self.assertIn("cycle 2", soak.flatness())
        ElementTree.fromstring(soak.plot())


if __name__ == "__main__":
    unittest.main()
