"""The node in a process of its own, and a 30 Hz camera in front of it."""

import os
import re
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from itok_ros.ros.player import Player

RATE = 30


@contextmanager
def repeating(step: Callable[[], object], period: float) -> Iterator[None]:
    """Runs `step` on a thread of its own. After a stall it catches up by 0.2 s at most."""
    stop = threading.Event()

    def run() -> None:
        due = time.monotonic()
        while not stop.wait(due - time.monotonic()):
            step()
            due = max(due + period, time.monotonic() - 0.2)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


class LiveCamera:
    """Sends `view`, which may be replaced at any time, with a new stamp at each `send`."""

    def __init__(self, player: Player, view: dict[str, Any]) -> None:
        self._player, self.view, self.sent = player, view, 0

    def send(self) -> None:
        self._player.publish(self.view)
        self.sent += 1


def megabytes(process: subprocess.Popen, field: str) -> float:
    """`field` is VmRSS for what is resident now, or VmHWM for the peak."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6


def cpu_seconds(process: subprocess.Popen) -> float:
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def seconds_to_exit(process: subprocess.Popen) -> float:
    began = time.monotonic()
    process.send_signal(signal.SIGINT)
    process.wait()
    return time.monotonic() - began
