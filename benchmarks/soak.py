"""The node under a 30 Hz camera and four querying clients, and how long Ctrl-C then takes.

python benchmarks/soak.py --minutes 30 [--input SCENE]
"""

import argparse
import itertools
import os
import signal
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.support.machine import describe
from itok_ros.errors import ItokError
from itok_ros.ros import local
from itok_ros.ros.client import Client
from itok_ros.ros.monitor import Monitor
from itok_ros.ros.player import Player
from itok_ros.sample import write_sample
from itok_ros.sensors.recording import Recording, open_recording
from itok_ros.settings import Settings

RATE = 30
REPEATS = 6
"""Each recorded frame is sent this many times, with new stamps."""
MOST_FRAMES = 400
CLIENTS = 4
QUESTIONS = ("chair", "motorcycle", "a red mug", "giraffe", "cardboard box", "monitor", "lamp")


def film(player: Player, recording: Recording, stop: threading.Event, sent: list[int]) -> None:
    captures = itertools.islice(recording, MOST_FRAMES)
    frames = [player.messages_of(capture.load()) for capture in captures]
    due = time.monotonic()
    # There and back again, so that the camera never jumps.
    for prepared in itertools.cycle(frames + frames[::-1]):
        for _ in range(REPEATS):
            player.publish(prepared)
            sent[0] += 1
            due = max(due + 1 / RATE, time.monotonic() - 0.2)
            if stop.wait(due - time.monotonic()):
                return


def ask(stop: threading.Event, seconds: list[float], failures: list[str]) -> None:
    client = Client()
    for number, thing in enumerate(itertools.cycle(QUESTIONS)):
        # Every fourth text is new, so that no cache can hide the text encoder or grow unseen.
        text = thing if number % 4 else f"{thing} number {time.monotonic_ns() % 10**6}"
        began = time.monotonic()
        try:
            client.find(text)
            seconds.append(time.monotonic() - began)
        except ItokError as error:
            failures.append(str(error))
        if stop.wait(1.0):
            return


def resident_megabytes(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def soak(recording: Recording, minutes: float, map_path: Path) -> None:
    local.keep_to_this_machine()
    local.make_room_for_images()
    command = [*local.NODE_COMMAND, "--ros-args", "-p", f"map_path:={map_path}"]
    with local.running(command) as process, local.own_node("soak") as node:
        monitor, player = Monitor(node), Player(node, recording.up or Settings.up)
        objects = monitor.listen("objects", 1)
        monitor.wait(lambda: "tokenizer" in monitor.stages, 600)
        player.wait_for_listener()
        stop, sent, seconds, failures, memory = threading.Event(), [0], [], [], []
        jobs = [(film, (player, recording, stop, sent))]
        jobs += [(ask, (stop, seconds, failures))] * CLIENTS
        threads = [threading.Thread(target=job, args=given, daemon=True) for job, given in jobs]
        for thread in threads:
            thread.start()
        end = time.monotonic() + 60 * minutes
        while time.monotonic() < end and process.poll() is None:
            monitor.wait(lambda seen=monitor.reports: monitor.reports > seen, 60)
            memory.append(resident_megabytes(process.pid))
        stop.set()
        for thread in threads:
            thread.join()
        crashed, began = process.poll() is not None, time.monotonic()
        process.send_signal(signal.SIGINT)
        status, leaving = process.wait(), time.monotonic() - began

    _, middle, last = (part.mean() for part in np.array_split(np.array(memory), 3))
    median, slow = 1000 * np.percentile(seconds, [50, 99])
    print(f"{describe()}, {minutes:g} minutes; crashed: {crashed}")
    print(f"images: {sent[0]} sent, {monitor.value('camera', 'images'):.0f} received")
    print(f"keyframes: {monitor.value('camera', 'keyframes'):.0f}")
    for key in ("keyframes dropped", "batches", "batches failed"):
        print(f"{key}: {monitor.value('tokenizer', key):.0f}")
    print(f"objects: {len(objects[-1].objects)}")
    print(f"queries: {len(seconds)} answered, {len(failures)} not {sorted(set(failures))}")
    print(f"query time: median {median:.0f} ms, 99th percentile {slow:.0f} ms")
    print(f"memory: peak {max(memory):.0f} MB; last third over middle third {last / middle:.3f}")
    print(f"Ctrl-C: status {status} after {leaving:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--input", type=Path, help="default: the demo's sample")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scene = arguments.input or write_sample(Path(folder, "sample"))
        soak(open_recording(scene), arguments.minutes, Path(folder, "map.itok"))
