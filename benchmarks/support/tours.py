"""Keyframes for a recording of any length, from a few real ones."""

import argparse
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from itok_ros.geometry.transforms import level_axes, rigid
from itok_ros.sample import write_sample
from itok_ros.sensors.frame import Frame
from itok_ros.sensors.keyframes import KeyframePicker
from itok_ros.sensors.messages import SECOND
from itok_ros.sensors.recording import open_recording
from itok_ros.settings import Settings

STAY = 13
"""Keyframes in each copy of the room: four whole batches at the default size."""
ROOM_PITCH = 8.0


class Tour:
    """Sees a recording's first keyframes, then the same again in the next room, and so on."""

    def __init__(self, recording: Path | None = None) -> None:
        with TemporaryDirectory() as folder:
            captures = open_recording(recording or write_sample(Path(folder)))
            self.settings = Settings(up=captures.up or Settings.up, keyframe_distance=0.15)
            picked = filter(None, map(KeyframePicker(self.settings).offer, captures))
            self._frames = [keyframe.frame for keyframe in islice(picked, STAY)]

    def frames(
        self, count: int, size: tuple[int, int] = (640, 480), stay: int = STAY
    ) -> list[Frame]:
        sized = [frame.resized(*size) for frame in self._frames]
        sideways = ROOM_PITCH * level_axes(self.settings.up)[:, 0]
        frames = []
        for number in range(count):
            room, frame = number // stay, sized[number % STAY % len(sized)]
            pose = rigid(np.eye(3), room * sideways) @ frame.world_from_camera
            frames.append(
                replace(frame, name=str(number), stamp_ns=number * SECOND, world_from_camera=pose)
            )
        return frames


def tour_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--input", type=Path, help="a posed RGB-D recording (default: the sample)")
    return parser
