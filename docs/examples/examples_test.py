#!/usr/bin/env python3
"""Runs each example within its cap and past it."""

import gzip
import random
import re
import socket
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path("docs/examples")


def run(name, *arguments, data=b""):
    return subprocess.run([HERE / name, *arguments], input=data, capture_output=True, timeout=30, check=False)


class Libraries(unittest.TestCase):
    def test_zlib(self):
        data = random.Random(1).randbytes(100_000) + b"text " * 100_000
        for sample in (data, data[:16384], b""):
            self.assertEqual(gzip.decompress(run("zlib_heap", "400", data=sample).stdout), sample)
        short = run("zlib_heap", "128", data=data)
        self.assertEqual((short.returncode, short.stderr), (1, b"zlib_heap: insufficient memory\n"))

    def test_lua(self):
        fill = "local t = {} for i = 1, %d do t[i] = 'item ' .. i end print(#t)"
        result = run("lua_heap", "1024", fill % 5000, fill % 100_000, fill % 5000)
        self.assertEqual((result.stdout, result.stderr), (b"5000\n5000\n", b"lua_heap: not enough memory\n"))

    def test_sqlite(self):
        fill = """with recursive n(i) as (select 1 union all select i + 1 from n where i < %d)
                  insert into t select i, randomblob(100) from n"""
        result = run(
            "sqlite_heap", "2048", "create table t(a, b)", fill % 1000, fill % 100_000, "select sum(a) from t"
        )
        self.assertEqual((result.stdout, result.stderr), (b"500500\n", b"sqlite_heap: out of memory\n"))


class Daemon(unittest.TestCase):
    def setUp(self):
        self.daemon = self.enterContext(
            subprocess.Popen([HERE / "kv_daemon", "2", "0"], stdout=subprocess.PIPE)
        )
        self.addCleanup(self.daemon.kill)
        self.port = int(self.daemon.stdout.readline())

    def connect(self):
        client = self.enterContext(socket.create_connection(("127.0.0.1", self.port), timeout=30))
        answers = self.enterContext(client.makefile())

        def ask(line):
            client.sendall(line.encode() + b"\n")
            return answers.readline().rstrip("\n")

        return ask

    def test_requests(self):
        ask = self.connect()
        self.assertEqual(
            [ask(line) for line in ("GET a", "SET a one", "set a two words", "GET a")],
            ["MISSING", "OK", "OK", "VALUE two words"],
        )
        for line in ("", "GET", "SET a", "DROP a"):
            self.assertIn("ERROR", ask(line))

    def test_eviction(self):
        def fill(client):
            ask = self.connect()
            for i in range(1500):
                value = f"{client}.{i}" * 600
                self.assertEqual(ask(f"SET {client}.{i} {value}"), "OK")
                self.assertIn(ask(f"GET {client}.{i}"), (f"VALUE {value}", "MISSING"))

        with ThreadPoolExecutor() as pool:
            list(pool.map(fill, range(4)))
        ask = self.connect()
        kept = sum(ask(f"GET {client}.{i}") != "MISSING" for client in range(4) for i in range(1000, 1500))
        self.assertTrue(1 << 20 < kept * 3600 < 2 << 20, kept)
        self.assertEqual(ask("GET 0.0"), "MISSING")
        status = Path(f"/proc/{self.daemon.pid}/status").read_text()
        self.assertLess(int(re.search(r"RssAnon:\s*(\d+)", status)[1]), 8 * 1024)


if __name__ == "__main__":
    unittest.main()
