#!/usr/bin/env python3
"""Uses the tarball and the installer as a program outside the checkout would."""

import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path("tests/install").resolve()
TARBALL = Path("buddyheap.tar.gz").resolve()
INSTALL = Path("allocator/dist/install.sh").resolve()
MAIN = HERE / "consumer/main.c"
WORK = Path(tempfile.mkdtemp(dir=os.environ["TEST_TMPDIR"]))
UNPACKED = WORK / "unpacked"
MISTAKES = ("overflow", "stale", "stale-page", "stale-region")
VERSION = re.search(r'BH_VERSION "(.*)"', Path("allocator/include/buddyheap.h").read_text())[1]


def attempt(*command, **environment):
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)


def run(*command, **environment):
    result = attempt(*command, **environment)
    assert result.returncode == 0, f"{command}: {result.stdout}{result.stderr}"
    return result.stdout


def build(package, *command, static=False):
    query = ["pkg-config", "--cflags", "--libs", package] + ["--static"] * static
    flags = shlex.split(run(*query, PKG_CONFIG_PATH=str(UNPACKED / "lib/pkgconfig")))
    flags += ["-static" if static else f"-Wl,-rpath,{UNPACKED}/lib"]
    run(*command, "-Wall", "-Wextra", "-Wpedantic", "-Werror", *flags, "-o", WORK / "program")
    return WORK / "program"


def setUpModule():
    UNPACKED.mkdir()
    run("tar", "-xf", TARBALL, "-C", UNPACKED, "--strip-components=1")


class Install(unittest.TestCase):
    def test_pkg_config(self):
        for package, outcome in (("buddyheap", "replaced"), ("buddyheap-nomalloc", "kept")):
            for static in (False, True):
                program = build(package, "gcc", "-std=c11", "-Wl,--as-needed", MAIN, static=static)
                self.assertEqual(run(program), f"{VERSION} {outcome}\n")
        program = build("buddyheap", "g++", "-std=c++11", "-x", "c++", MAIN)
        self.assertEqual(run(program), f"{VERSION} replaced\n")
        self.assertIn("[libbuddyheap.so.0]", run("readelf", "--dynamic", program))

    def test_cmake_after_installing_twice_under_a_relative_prefix(self):
        for arguments in (["--prefix", "my prefix"], ["--prefix=my prefix/"]):
            run(INSTALL, TARBALL, *arguments, BUILD_WORKING_DIRECTORY=str(WORK))
        run("cmake", "-S", MAIN.parent, "-B", WORK / "cmake", f"-DCMAKE_PREFIX_PATH={WORK}/my prefix")
        run("cmake", "--build", WORK / "cmake")
        outcomes = [
            run(WORK / "cmake" / name).split()[1]
            for name in ("buddyheap", "static", "nomalloc", "nomalloc_static")
        ]
        self.assertEqual(outcomes, ["replaced", "replaced", "kept", "kept"])

    def test_each_header_stands_alone(self):
        headers = (UNPACKED / "include").rglob("*.h")
        run("gcc", "-std=c11", "-Wpedantic", "-Werror", "-fsyntax-only", f"-I{UNPACKED}/include", *headers)

    def test_the_command_finds_the_library(self):
        maps = run(UNPACKED / "bin/buddyheap", "run", "--", "cat", "/proc/self/maps")
        self.assertIn(f"{UNPACKED}/lib/libbuddyheap.so.{VERSION}", maps)

    def test_destdir(self):
        run(INSTALL, TARBALL, "--prefix", "/opt/x", DESTDIR=str(WORK / "stage"))
        self.assertEqual(run("diff", "-r", "--no-dereference", UNPACKED, WORK / "stage/opt/x"), "")

    def test_wrong_arguments(self):
        for arguments in ([], ["--prefix"], ["--prefix="], ["--prefx", str(WORK)]):
            result = attempt(INSTALL, TARBALL, *arguments)
            self.assertEqual(result.returncode, 2)
            self.assertIn("usage:", result.stderr)

    def test_every_declared_call_is_exported_and_no_internal_name(self):
        headers = "".join(path.read_text() for path in (UNPACKED / "include").rglob("*.h"))
        declared = set(re.findall(r"^BH_EXPORT[^(;]*\b(bh_\w+)\(", headers, re.MULTILINE))
        self.assertIn("bh_heap_create", declared)
        for library, table in (("libbuddyheap-nomalloc.a", "-g"), ("libbuddyheap-nomalloc.so", "-gD")):
            names = run("nm", table, "--defined-only", "-j", UNPACKED / "lib" / library).split()
            self.assertEqual(declared - set(names), set())
            self.assertEqual([name for name in names if not name.startswith(("bh_", "_"))], [])

    def test_the_manual_names_every_call_of_the_header(self):
        manual = (UNPACKED / "share/man/man3/buddyheap.3").read_text()
        calls = re.findall(r"\b(bh_\w+)\(", (UNPACKED / "include/buddyheap.h").read_text())
        self.assertEqual([call for call in calls if call not in manual], [])


class Debuggers(unittest.TestCase):
    def test_asan(self):
        flags = ["-fsanitize=address", "-fsanitize-recover=address"]
        options = "halt_on_error=0:suppress_equal_pcs=0:symbolize=0"
        for package in ("buddyheap", "buddyheap-nomalloc"):
            program = build(package, "gcc", *flags, HERE / "mistakes.c")
            self.assertEqual(attempt(program, "none").stderr, "")
            for mistake in MISTAKES:
                report = attempt(program, mistake, ASAN_OPTIONS=options).stderr
                self.assertEqual(report.count(" of size 1 "), 3, report)

    def test_valgrind(self):
        program = build("buddyheap", "gcc", HERE / "mistakes.c")
        command = ["valgrind", "--leak-check=full", program, "none", *MISTAKES]
        report = attempt(*command).stderr
        self.assertIn("ERROR SUMMARY: 12 errors from 4 contexts", report)
        self.assertIn("0 bytes after a block of size 48", report)
        self.assertIn("0 bytes inside a block of size 48 free'd", report)


if __name__ == "__main__":
    unittest.main()
