"""Short labelled walks through random rooms: the simulator's product."""

from collections.abc import Sequence

import numpy as np

from itok_ros.geometry.camera import Camera
from itok_ros.geometry.transforms import Pose
from itok_ros.sensors.frame import Frame
from itok_ros.training.data.source import Clip, LabelledView
from itok_ros.training.simulator.faults import spoil_color, spoil_depth
from itok_ros.training.simulator.parts import Stock, Thing, corners
from itok_ros.training.simulator.renderer import Renderer
from itok_ros.training.simulator.rooms import Room, random_room, viewpoints

SIZES = ((400, 300), (400, 300), (400, 300), (432, 288), (448, 252))


class Simulator:
    def __init__(self, stock: Stock) -> None:
        self.stock = stock
        self.renderer = Renderer(self.stock)

    def view(
        self, things: Sequence[Thing], camera: Camera, world_from_camera: Pose, number: int = 0
    ) -> LabelledView:
        color, depth, ids = self.renderer.render(things, camera, world_from_camera)
        color = spoil_color(self.stock.rng, color, depth)
        measured = spoil_depth(self.stock.rng, depth, color, ids)
        frame = Frame(f"{number:06d}", number * 10**9, color, camera, measured, world_from_camera)
        return LabelledView(frame, ids, depth)

    def walks(self, rng: np.random.Generator, count: int, views: int) -> list[Clip]:
        s, clips = self.stock, list[Clip]()
        s.rng = rng
        while len(clips) < count:
            room = random_room(s)
            for _ in range(2 * count):
                if len(clips) < count and (clip := self._walk(room, views)):
                    clips.append(clip)
        return clips

    def _walk(self, room: Room, views: int) -> Clip:
        """Empty if there turns out to be little to see."""
        s = self.stock
        close = bool(room.clutter) and s.chance(0.55)
        subjects = room.clutter if close else room.fixtures
        target = corners(subjects[s.rng.integers(len(subjects))]).mean(axis=0)
        width, height = SIZES[s.rng.integers(len(SIZES))]
        focal = width * s.between(0.65, 1.05)
        camera = Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)
        self.renderer.light(s.rng, room.size)
        clip: Clip = []
        for world_from_camera in viewpoints(s, room, target, close, views):
            clip.append(self.view(room.things, camera, world_from_camera, len(clip)))
            things_seen = (np.bincount(clip[-1].ids.ravel()) > 150).sum()
            if things_seen < (8 if len(clip) == 1 else 3) or not np.any(clip[-1].frame.depth):
                return []
        return clip
