"""Furnished rooms, and cameras in them. The floor is z = 0."""

from dataclasses import dataclass, field

import numpy as np

from itok_ros.geometry.transforms import Pose, look_at, move
from itok_ros.training.simulator import furniture
from itok_ros.training.simulator.furniture import Furniture
from itok_ros.training.simulator.parts import Look, Stock, Thing, corners, part, placed, pose
from itok_ros.training.simulator.piles import pile
from itok_ros.training.simulator.textures import random_color

UP = (0.0, 0.0, 1.0)


@dataclass
class Room:
    size: np.ndarray
    shell: list[Thing] = field(default_factory=list)
    fixtures: list[Thing] = field(default_factory=list)
    """Furniture, and what hangs on the walls."""
    clutter: list[Thing] = field(default_factory=list)
    obstacles: list[np.ndarray] = field(default_factory=list)
    """The lowest and highest corner of each piece of furniture."""

    @property
    def things(self) -> list[Thing]:
        """A thing's id is its place in this list plus one."""
        return self.shell + self.fixtures + self.clutter

    def is_free(self, low: np.ndarray, high: np.ndarray) -> bool:
        inside = (np.maximum(-low, high)[:2] < self.size[:2] / 2 + 0.02).all()
        return bool(inside) and not any(_overlap(box, low, high) for box in self.obstacles)


def _overlap(box: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
    return bool((low < box[1] - 0.02).all() and (high > box[0] + 0.02).all())


def _bounds(thing: Thing) -> np.ndarray:
    points = corners(thing)
    return np.array([points.min(0), points.max(0)])


def random_room(s: Stock) -> Room:
    white, black = np.full(3, s.between(0.75, 0.95)), np.full(3, s.between(0.06, 0.2))
    s.palette = [white, white, black, random_color(s.rng, 0.6)] * s.chance(0.55)
    room = Room(s.rng.uniform((3.2, 3.2, 2.4), (7.5, 6, 3.1)))
    width, depth, height = room.size
    room.shell.append([part("wall", s.material(), (width, depth, 0.1), (0, 0, -0.1))])
    room.shell.append([part("wall", s.material(0.2), (width, depth, 0.1), (0, 0, height))])
    for _ in range(s.rng.integers(1, 4)):
        _add_table(s, room)
    paint = s.material(0.4)
    for side in range(4):
        length, distance = room.size[[side % 2, 1 - side % 2]]
        paint = paint if s.chance(0.75) else s.material(0.5)
        _add_wall(s, room, paint, length, pose(turn=(0, 0, 90 * side)) @ pose((0, distance / 2, 0)))
    for _ in range(s.rng.integers(2, 7)):
        maker = (furniture.floor_thing, furniture.chair, furniture.sofa)[s.rng.choice([0, 0, 1, 2])]
        _add(s, room, maker(s), _anywhere(s, room))
    return room


def _anywhere(s: Stock, room: Room) -> Pose:
    yaw = s.between(0, 360) if s.chance(0.4) else 90 * int(s.rng.integers(4))
    return pose((*s.rng.uniform(-0.3, 0.3, 2) * room.size[:2], 0), (0, 0, yaw))


def _add(s: Stock, room: Room, piece: Furniture, world_from_piece: Pose) -> bool:
    body = placed(piece.body, world_from_piece)
    bounds = _bounds(body)
    if not room.is_free(*bounds):
        return False
    room.obstacles.append(bounds)
    room.fixtures += [body, *(placed(thing, world_from_piece) for thing in piece.loose)]
    for top in piece.tops:
        most = 4 + min(32, int(32 * top.width * top.depth))
        things = pile(s, top, int(s.rng.integers(most // 6, most)))
        room.clutter += [placed(thing, world_from_piece) for thing in things]
    return True


def _add_table(s: Stock, room: Room) -> None:
    table, world_from_table = furniture.table(s), _anywhere(s, room)
    if not _add(s, room, table, world_from_table) or s.chance(0.4):
        return
    top, chair = table.tops[0], furniture.chair(s)
    for side in (0, 180):
        for x in np.arange(0.35, top.width - 0.2, 0.68) - top.width / 2:
            seat = pose((x, top.depth / 2 + s.between(-0.05, 0.4), 0), (0, 0, s.rng.normal(0, 14)))
            if s.chance(0.7):
                world_from_seat = world_from_table @ pose(turn=(0, 0, side)) @ seat
                room.fixtures.append(placed(chair.body, world_from_seat))


def _add_wall(s: Stock, room: Room, paint: Look, length: float, world_from_wall: Pose) -> None:
    wall = [part("wall", paint, (length, 0.1, room.size[2]), (0, 0.05, 0))]
    wall += [part("box", s.plain(0.3), (length, 0.03, s.between(0.05, 0.12)))] * s.chance(0.6)
    room.shell.append(placed(wall, world_from_wall))
    makers = [furniture.cabinet] * 3 + [furniture.floor_thing] * 2
    makers += [furniture.shelf, furniture.sofa, furniture.table, furniture.chair]
    x = -length / 2 + s.between(0, 0.8)
    while x < length / 2:
        piece = makers[s.rng.integers(len(makers))](s)
        low, high = _bounds(piece.body)
        at = (x - low[0], -high[1] - s.between(0, 0.08), 0)
        _add(s, room, piece, world_from_wall @ pose(at))
        x += high[0] - low[0] + (0.01 if s.chance(0.35) else s.between(0.1, 1.8))
    x = -length / 2 + s.between(0.1, 1.2)
    while x < length / 2 - 0.5:
        thing = furniture.wall_thing(s)
        low, high = _bounds(thing)
        room.fixtures.append(placed(thing, world_from_wall @ pose((x - low[0], 0, 0))))
        x += high[0] - low[0] + s.between(0.1, 1.8)


def viewpoints(s: Stock, room: Room, target: np.ndarray, close: bool, count: int) -> list[Pose]:
    """A short walk that looks about `target`; empty if there is no room to stand."""
    for _ in range(40):
        distance = s.between(0.5, 1.4) if close else s.between(1.2, 4)
        pitch = s.between(15, 65) if close else np.degrees(s.between(-0.2, 1.1) / distance)
        eye = move(pose(target, (0, -pitch, s.between(0, 360))), np.array([distance, 0, 0]))
        steps = s.rng.normal(0, (0.13, 0.13, 0.04), (count, 3)) * min(distance, 1.6)
        eyes = eye + steps.cumsum(axis=0)
        if all(0.3 < at[2] < 2 and room.is_free(at - 0.2, at + 0.2) for at in eyes):
            roll = pose(turn=(0, 0, s.rng.normal(0, 22 if s.chance(0.2) else 3)))
            aims = target + s.rng.normal(0, 0.12 * distance, (count, 3))
            return [look_at(at, aim, UP) @ roll for at, aim in zip(eyes, aims, strict=True)]
    return []
