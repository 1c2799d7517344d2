"""A live line on a terminal; in a log, a line now and then."""

import shutil
import sys
import threading
import time

LOG_INTERVAL_SECONDS = 60
ERASE_LINE = "\r\033[K"


class Progress:
    def __init__(self) -> None:
        self._live = sys.stdout.isatty()
        self._next_log_time = time.monotonic() + 5
        self._lock = threading.Lock()

    def show(self, status: str) -> None:
        if self._live:
            self._write(ERASE_LINE + status[: shutil.get_terminal_size().columns - 1])
        elif time.monotonic() >= self._next_log_time:
            self._next_log_time = time.monotonic() + LOG_INTERVAL_SECONDS
            self._write(status + "\n")

    def say(self, message: str) -> None:
        self._write((ERASE_LINE if self._live else "") + message + "\n")

    def _write(self, text: str) -> None:
        with self._lock:
            print(text, end="", flush=True)
