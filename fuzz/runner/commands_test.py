#!/usr/bin/env python3
"""Runs each command for real on the toy target."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

PUSH, POP = bytes(8), bytes([128] * 8)


def start(name, *arguments, manifest="campaign", **variables):
    return subprocess.Popen(
        [f"fuzz/runner/{name}.py", f"--manifest=fuzz/runner/toy/all_{manifest}.json", *arguments],
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.02)


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with contextlib.suppress(OSError):
            found += [link] if link.readlink().is_relative_to(folder) else []
    return found


class CommandsTest(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.dir = self.root / "a <campaign>'s dir=1"
        self.corpus = self.dir / "targets/toy/corpus"

    def finish(self, process, status):
        output = process.communicate()[0]
        self.assertEqual(process.returncode, status, output)
        return output

    def campaign(self, *arguments, **variables):
        process = start("campaign", "--dir", self.dir, "--jobs=2", *arguments, **variables)
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def afl_inputs(self):
        queue = self.dir.glob("targets/toy/runs/*/afl/default/queue/id:*")
        return [path for path in queue if ",orig:" not in path.name]

    def test_a_killed_campaign_leaves_no_process_and_loses_nothing(self):
        process = self.campaign()
        wait_until(self.afl_inputs)
        process.kill()
        self.finish(process, -signal.SIGKILL)
        wait_until(lambda: not processes_in(self.dir))
        unharvested = {path.read_bytes() for path in self.afl_inputs()}

        self.finish(self.campaign("--time=0.01"), 0)
        self.assertLessEqual(unharvested, {path.read_bytes() for path in self.corpus.iterdir()})
        self.assertEqual(list(self.dir.glob("targets/toy/runs/*")), [])

    def test_both_engines_run_and_ctrl_c_gives_a_report(self):
        process = self.campaign()
        wait_until(self.afl_inputs)
        process.send_signal(signal.SIGINT)
        self.assertRegex(self.finish(process, 0), r"branch coverage of fuzz/: \d+")
        self.assertEqual(processes_in(self.dir), [])
        effort = json.loads((self.dir / "campaign.json").read_text())["effort"]
        self.assertTrue(effort["toy/afl"]["runs"] and effort["toy/libfuzzer"]["runs"], effort)
        self.assertIn("<svg", (self.dir / "report/index.html").read_text())
        page = (self.dir / "report/fuzz--runner--toy--toy.c.html").read_text()
        self.assertRegex(page, r'class="partial">.*too-deep')
        self.assertRegex(page, r"/4</td><td> +FUZZ_CHECK.*toy-bug")
        self.assertRegex(page, r"<td>2/2</td><td> +if \(\*depth &gt; 0\)")

        committed = self.root / "fuzz/corpus/toy"
        committed.mkdir(parents=True)
        (committed / "regression").write_bytes(PUSH)
        self.finish(start("refresh_corpus", "--dir", self.dir, BUILD_WORKSPACE_DIRECTORY=str(self.root)), 0)
        self.assertTrue((committed / "regression").exists())
        self.assertIn(len(list(committed.iterdir())), range(2, len(list(self.corpus.iterdir()))))

    def test_a_finding_is_merged_minimised_replayed_and_seen_to_be_fixed(self):
        self.finish(self.campaign("--time=0.01"), 0)
        # What a killed campaign leaves when libFuzzer has just crashed twice.
        run = self.dir / "targets/toy/runs/left"
        run.mkdir()
        (run / "crash-1").write_bytes(PUSH + (PUSH + POP) * 5 + PUSH * 3 + POP * 9)
        (run / "crash-2").write_bytes(PUSH * 40 + POP * 2)
        output = self.finish(self.campaign("--time=0.01", TOY_BUG="1"), 1)

        [folder] = (self.dir / "findings").iterdir()
        self.assertGreaterEqual(json.loads((folder / "finding.json").read_text())["count"], 2)
        report = (folder / "report.txt").read_text()
        self.assertIn("toy: toy-bug\n", report)
        self.assertIn("Operations:\npush(0)\npush(0)\npush(0)\npop()\n\n", report)
        command = report.splitlines()[3]
        self.assertIn(command, output)
        self.assertNotIn("<campaign>", (self.dir / "report/index.html").read_text())
        self.assertIn(
            "| pop()\nFINDING", self.finish(start("replay", *shlex.split(command)[4:], TOY_BUG="1"), 1)
        )

        self.assertIn("fixed in toy", self.finish(self.campaign("--time=0.01"), 0))

    def test_a_big_corpus_is_pruned(self):
        self.finish(self.campaign("--time=0.01"), 0)
        for index in range(600):
            (self.corpus / str(index)).write_bytes(index.to_bytes(8) + PUSH)
        process = self.campaign("--jobs=1", "--time=6s")
        wait_until(lambda: 0 < len(list(self.corpus.iterdir())) < 300)
        process.terminate()
        self.finish(process, 0)

    def test_wrong_arguments_are_named(self):
        self.assertIn("choose from toy", self.finish(self.campaign("--target=heap"), 2))
        self.assertIn("not a file", self.finish(self.campaign("--preload=./none.so"), 2))
        self.assertIn("applies to none", self.finish(self.campaign("--preload=libc.so.6"), 2))
        self.assertFalse(self.dir.exists())

    def planted(self, file, old, new, status, *arguments):
        bug = {"name": "it", "file": f"fuzz/runner/toy/{file}", "old": old, "new": new, "targets": ["toy"]}
        path = self.root / "bugs.toml"
        path.write_text("[[bug]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in bug.items()))
        return self.finish(start("planted", "--bugs", path, *arguments, manifest="planted"), status)

    def test_planted_bugs(self):
        self.assertRegex(self.planted("toy.c", "*depth > 0", "*depth >= 0", 0), "found .* too-shallow")
        self.assertRegex(self.planted("toy.h", "= 4", "= 5", 0), "found .* too-deep")
        self.assertIn("MISSED", self.planted("toy.h", "= 4", "= 3", 1, "--time=1"))
        self.assertIn("0 times", self.planted("toy.c", "gone", "", 1, "--check"))

    def test_oss_fuzz_build(self):
        flags = "-O1 -fsanitize=address -fsanitize=fuzzer-no-link"
        variables = {
            "CC": "clang",
            "CFLAGS": flags,
            "CXX": "clang++",
            "CXXFLAGS": flags,
            "OUT": str(self.root),
        }
        self.finish(
            start("oss_fuzz", manifest="sources", LIB_FUZZING_ENGINE="-fsanitize=fuzzer", **variables), 0
        )
        self.assertIn("max_len", (self.root / "toy_fuzzer.options").read_text())
        self.assertIn("pop=", (self.root / "toy_fuzzer.dict").read_text())
        result = subprocess.run(
            [self.root / "toy_fuzzer", "-seed=1", "-runs=100000"],
            cwd=self.root,
            env={"TOY_BUG": "1"},
            capture_output=True,
        )
        self.assertIn(b"FINDING: toy-bug", result.stderr)


if __name__ == "__main__":
    unittest.main()
