#!/usr/bin/env python3
"""The buddyheap command, from the outside."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from xml.etree import ElementTree

from driving import AWKWARD_NAME, COMMAND, LIBRARY, SUBJECT, blocked, output_of, pprof_rows, stats_of

MIB = 1 << 20
STATIC_SUBJECT = Path("tests/observe/static_subject").resolve()
RUN = [COMMAND, "run"]
# Root may read any process, and no mode bit makes it somebody else.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []


def attempt(*command, **settings):
    return subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, input="", **settings
    )


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def assert_fails(self, status, message, *command):
        done = attempt(*command)
        self.assertEqual(
            (done.returncode, done.stdout, done.stderr.count("\n")), (status, "", 1), done.stderr
        )
        self.assertIn(message, done.stderr)


class Run(Case):
    def test_passes_on_the_exit_status_and_signals(self):
        self.assertEqual(attempt(*RUN, "sh", "-c", "exit 7").returncode, 7)
        with self.assertRaises(subprocess.CalledProcessError) as caught, blocked(*RUN, SUBJECT) as subject:
            os.kill(subject.pid, signal.SIGTERM)
        self.assertEqual(caught.exception.returncode, -signal.SIGTERM)

    def test_flags_win_over_the_environment_and_other_preloads_stay(self):
        variables = os.environ | {"BUDDYHEAP_OPTIONS": "limit=1G", "LD_PRELOAD": "libm.so.6"}
        with blocked(*RUN, "--limit", "64 MiB", "--huge-pages=off", "--", SUBJECT, env=variables) as subject:
            self.assertEqual(stats_of(subject.pid)["heaps"][0]["limit_bytes"], 64 * MIB)
            self.assertIn("libm.so.6", Path(f"/proc/{subject.pid}/maps").read_text())

    def test_summary_at_exit(self):
        for program in (SUBJECT, "cat"):  # which closes stderr first
            self.assertRegex(
                attempt(*RUN, "--stats", program).stderr, r"^buddyheap: peak \d+ KiB; now \d+ KiB"
            )
        self.assertEqual(attempt(*RUN, SUBJECT).stderr, "")

    def test_refuses_what_is_wrong_before_it_starts(self):
        self.assert_fails(125, 'limit="64": the value must be a size', *RUN, "--limit=64", SUBJECT)
        self.assert_fails(125, "does not take --limti=1G", *RUN, "--limti=1G", SUBJECT)
        self.assert_fails(125, "--fit needs a value", *RUN, "--fit")
        self.assert_fails(125, "needs a command", *RUN, "--")
        self.assert_fails(125, "No such file", *RUN, "--library=missing.so", SUBJECT)
        self.assert_fails(
            125, "a space", *RUN, "--library", shutil.copy(LIBRARY, self.folder / "a b"), SUBJECT
        )
        self.assert_fails(126, "Permission denied", *RUN, self.folder)
        self.assert_fails(127, "No such file", *RUN, "no-such-program")

    def test_finds_the_library_once_installed(self):
        for folder in ("bin", "lib"):
            (self.folder / folder).mkdir()
        command = shutil.copy(COMMAND, self.folder / "bin")
        self.assert_fails(125, "name it with --library", command, "run", SUBJECT)
        library = shutil.copy(LIBRARY, self.folder / "lib/libbuddyheap.so.0")
        self.assertEqual(output_of(command, "run", "printenv", "LD_PRELOAD"), f"{library.resolve()}\n")

    def test_says_when_a_program_is_static(self):
        script = self.folder / "script"
        script.write_text(f"#! {shutil.copy(STATIC_SUBJECT, self.folder)} -x\n")
        script.chmod(0o755)
        for program in ("static_subject", "script"):
            done = attempt(*RUN, program, env={"PATH": f"/nowhere:{self.folder}"})
            self.assertEqual(done.stdout, "ready\n")
            self.assertIn('static_subject" is statically linked', done.stderr)

    def test_says_when_a_program_is_setuid(self):
        program = Path(shutil.copy(SUBJECT, self.folder))
        try:
            os.chown(program, 65534, 65534)
        except OSError:
            self.skipTest("only root can give a file away")
        if os.statvfs(program).f_flag & os.ST_NOSUID:
            self.skipTest("the folder is mounted nosuid")
        for mode, word in ((0o4755, "is setuid"), (0o2755, "is setgid")):
            program.chmod(mode)
            self.assertIn(word, attempt(*RUN, program).stderr)

    def test_help_and_the_manual_have_every_flag(self):
        manual = Path("allocator/cli/buddyheap.1").read_text().replace("\\-", "-")
        flags = set(re.findall(r"--[a-z-]+[a-z]", output_of(COMMAND, "--help")))
        self.assertEqual(set(re.findall(r"--[a-z-]+[a-z]", manual)) - {"--text"}, flags)
        self.assertEqual(output_of(COMMAND, "stats", "-h"), output_of(COMMAND, "--help"))
        self.assertRegex(output_of(COMMAND, "--version"), r"^buddyheap \d+\.\d+\.\d+\n$")
        self.assert_fails(2, "is not one of", COMMAND, "status")


class Stats(Case):
    def test_a_blocked_process_reads_as_it_reads_itself(self):
        for program in ([*RUN, SUBJECT], [STATIC_SUBJECT]):
            with blocked(*program, "heaps", AWKWARD_NAME) as subject:
                stats = stats_of(subject.pid)
            self.assertEqual(stats["heaps"], json.loads(subject.said)["heaps"])
            self.assertEqual([heap["name"] for heap in stats["heaps"]], ["process"] + [AWKWARD_NAME] * 3)
            self.assertEqual([heap["live_bytes"] for heap in stats["heaps"][1:]], [6400] * 3)
            self.assertLess(stats["rss_bytes"], stats["heaps"][0]["huge_bytes"])

    def test_names_stay_text_in_every_format(self):
        with blocked(*RUN, SUBJECT, "heaps", os.fsdecode(AWKWARD_NAME.encode() + b"\xff")) as subject:
            text = output_of(COMMAND, "stats", subject.pid)
            metrics = output_of(COMMAND, "stats", "--prometheus", subject.pid)
            picture = ElementTree.fromstring(output_of(COMMAND, "map", subject.pid))
        self.assertIn(r'heap 1 "say \"hi\"\n\\ <b>&\u0009\u001b[2J é', text)
        self.assertIn("never touched, or swapped out", text)
        self.assertIn('Heap 3 "say "hi"\\n\\ <b>&', "".join(picture.itertext()))
        self.assertGreaterEqual(len(picture.findall("{*}g")), 4)
        label = r'[a-z]+="(?:[^"\\\n]|\\["\\n])*"'
        families, series = [], []
        for line in metrics.splitlines():
            if line.startswith("# TYPE"):
                families.append(line.split()[2])
            elif not line.startswith("# HELP"):
                self.assertRegex(line, rf"^{families[-1]}(\{{{label}(,{label})*\}})? \d+$")
                series.append(line.rpartition(" ")[0])
        self.assertEqual((len(set(families)), len(set(series))), (len(families), len(series)))

    def test_reads_a_process_whose_threads_and_heaps_come_and_go(self):
        with blocked(*RUN, SUBJECT, "churn") as subject:
            for _ in range(20):
                for heap in stats_of(subject.pid)["heaps"]:
                    parts = ("live", "cached", "hole", "dirty", "metadata")
                    self.assertEqual(sum(heap[f"{part}_bytes"] for part in parts), heap["footprint_bytes"])
                ElementTree.fromstring(output_of(COMMAND, "map", subject.pid))

    def test_reads_a_process_whose_first_thread_has_ended(self):
        with blocked(*RUN, SUBJECT, "headless") as subject:
            while "zombie" not in Path(f"/proc/{subject.pid}/status").read_text():
                time.sleep(0.01)
            self.assertGreater(stats_of(subject.pid)["rss_bytes"], 0)

    def test_watches_until_the_process_ends(self):
        with blocked(*RUN, SUBJECT) as subject:
            command = [COMMAND, "stats", "--watch=0.01", str(subject.pid)]
            watcher = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
            lines = [watcher.stdout.readline() for _ in range(3)]
        self.assertIn("has ended", watcher.communicate()[1])
        self.assertEqual(watcher.returncode, 0)
        self.assertRegex("".join(lines), r'^time +RSS +footprint.*\n(\d\d:\d\d:\d\d .* "process"\n){2}$')

    def test_says_why_a_process_cannot_be_read(self):
        with blocked(SUBJECT) as subject:
            self.assert_fails(1, "(subject) is not running on buddyheap", COMMAND, "stats", subject.pid)
        self.assert_fails(1, "no program is running", COMMAND, "map", subject.pid)
        with blocked(*RUN, SUBJECT, "undumpable") as subject:
            self.assert_fails(1, "is not ours to read", *UNPRIVILEGED, COMMAND, "stats", subject.pid)
        version = output_of(COMMAND, "--version").split()[1].encode().ljust(24, b"\0")
        other = self.folder / "other.so"
        other.write_bytes(LIBRARY.read_bytes().replace(version, b"99.0".ljust(24, b"\0")))
        with blocked(*RUN, "--library", other, SUBJECT) as subject:
            self.assert_fails(1, "is on buddyheap 99.0, and this command", COMMAND, "stats", subject.pid)

    def test_refuses_wrong_arguments(self):
        for arguments in ([], ["1", "2"], ["0"], ["12 34"], ["redis"], ["4294967297"]):
            self.assert_fails(2, "one process id", COMMAND, "stats", *arguments)
        self.assert_fails(2, "one option at most", COMMAND, "stats", "--json", "--watch", "1")
        with blocked(*RUN, SUBJECT) as subject:
            self.assert_fails(2, "from 0.01", COMMAND, "stats", "--watch=0", subject.pid)
            self.assert_fails(
                1, "No space left", "sh", "-c", '"$@" >/dev/full', "-", COMMAND, "map", subject.pid
            )
            self.assert_fails(1, "is not being profiled", COMMAND, "profile", subject.pid)


class Profile(Case):
    def test_pprof_puts_the_leak_first(self):
        flags = ["--profile", "--profile-interval=16K", "--profile-prefix=my files, 'a':b"]
        now, peak = self.folder / "now", self.folder / "peak"
        with blocked(*RUN, *flags, SUBJECT, "leak", 64, cwd=self.folder) as subject:
            now.write_text(output_of(COMMAND, "profile", subject.pid))
            peak.write_text(output_of(COMMAND, "profile", "--peak", subject.pid))
            prefix = f"my files, 'a':b.{subject.pid}"
            self.assertTrue((self.folder / f"{prefix}.peak.heap").exists())
        for requested, name in ((now, f"{prefix}.heap"), (peak, f"{prefix}.peak.heap")):
            written = self.folder / name
            self.assertEqual(written.read_text().split("MAPPED")[0], requested.read_text().split("MAPPED")[0])
            self.assertEqual(written.stat().st_mode & 0o777, 0o600)
        live = pprof_rows(SUBJECT, now)
        self.assertEqual(next(iter(live)), "leaking_site")
        self.assertAlmostEqual(live["leaking_site"][0] / MIB, 64, delta=6.4)
        self.assertGreaterEqual(live["main"][1], live["leaking_site"][0])
        ever = pprof_rows(SUBJECT, now, "--alloc_space")
        self.assertAlmostEqual(ever["busy_with_the_same_size"][0] / MIB, 64, delta=6.4)
        self.assertEqual(pprof_rows(SUBJECT, peak)["passing_burst"][0], 128 * MIB)

    def test_a_static_program_gets_call_sites(self):
        variables = {"BUDDYHEAP_OPTIONS": "profile profile_interval=16K"}
        with blocked(STATIC_SUBJECT, "leak", 16, cwd=self.folder, env=variables) as subject:
            pass
        rows = pprof_rows(STATIC_SUBJECT, self.folder / f"buddyheap.{subject.pid}.heap")
        self.assertEqual(next(iter(rows)), "leaking_site")

    def test_a_file_that_cannot_be_written_costs_one_line(self):
        done = attempt(*RUN, "--profile", "--profile-prefix", self.folder / "missing/a", SUBJECT, "leak", 16)
        self.assertEqual(done.returncode, 0)
        self.assertRegex(done.stderr, r'^buddyheap: cannot write ".*missing/a.*": no such directory[^\n]*\n$')

    def test_no_deadlock_with_exceptions_the_loader_or_fork(self):
        flags = ["--profile", "--profile-interval=1K", "--profile-prefix", self.folder / "a"]
        done = attempt(*RUN, *flags, "tests/observe/unwinding", "libresolv.so.2")
        self.assertEqual((done.returncode, done.stderr), (0, ""))


class Probes(Case):
    def test_the_library_has_the_probes_that_the_manual_lists(self):
        if attempt("cc", "-E", "-include", "sys/sdt.h", "-").returncode:
            self.skipTest("sys/sdt.h is not installed")
        notes = output_of("readelf", "--notes", LIBRARY)
        probes = re.findall(r"Provider: buddyheap\n\s+Name: (\w+)\n.*\n\s+Arguments: \S+ \S+\n", notes)
        self.assertEqual(set(probes), {"map", "unmap", "purge", "limit_reached"})
        (base,) = set(re.findall(r"Base: 0x(\w+)", notes))
        self.assertRegex(output_of("readelf", "-SW", LIBRARY), rf"\.stapsdt\.base +PROGBITS +{base}")


if __name__ == "__main__":
    unittest.main()
