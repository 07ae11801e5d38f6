"""Commands that are ended, with all that they started, when their time is up."""

import os
import signal
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO

from bench.setting import words

ROOT = Path(__file__).resolve().parents[2]


class Trouble(Exception):
    """A command did not end well."""


class Process:
    """What it prints goes to the log; if it is to be asked, only its errors do."""

    def __init__(
        self, command: list[object], deadline: float, log: IO[str], asked: bool = False
    ) -> None:
        print("$", *command, file=log, flush=True)
        self.late = False
        self.child = subprocess.Popen(
            words(*command),
            stdin=subprocess.PIPE if asked else subprocess.DEVNULL,
            stdout=subprocess.PIPE if asked else log,
            stderr=log,
            cwd=ROOT,
            text=True,
            start_new_session=True,
        )
        self.timer = threading.Timer(deadline - time.monotonic(), self.time_out)
        self.timer.daemon = True
        self.timer.start()

    def time_out(self) -> None:
        self.late = True
        self.kill()

    def kill(self) -> None:
        self.timer.cancel()
        if self.child.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.child.pid, signal.SIGKILL)

    def wait(self) -> None:
        status = self.child.wait()
        self.timer.cancel()
        if status < 0:
            raise Trouble("ran out of time" if self.late else f"{signal.strsignal(-status)}")
        if status > 0:
            raise Trouble(f"exit status {status}")

    def ask(self) -> float:
        """Sends an empty line, and reads a number."""
        assert self.child.stdin and self.child.stdout
        with suppress(BrokenPipeError):
            os.write(self.child.stdin.fileno(), b"\n")
        for line in self.child.stdout:
            with suppress(ValueError):  # a library's chatter
                return float(line)
        self.wait()
        raise Trouble("ended without an answer")
