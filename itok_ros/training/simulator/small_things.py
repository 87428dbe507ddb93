"""What stands on tables and shelves."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

import numpy as np

from itok_ros.training.simulator.modelled import modelled
from itok_ros.training.simulator.parts import Look, Stock, Thing, named, part, placed, pose

Maker = Callable[[Stock], Thing]


def _called(name: str) -> Callable[[Maker], Maker]:
    return lambda maker: lambda s: named(name, maker(s))


def _paper(s: Stock) -> Look:
    return Look(np.full(3, s.between(0.8, 1)))


@_called("box")
def carton(s: Stock) -> Thing:
    size = s.rng.permutation([s.between(0.025, 0.1), s.between(0.06, 0.2), s.between(0.07, 0.3)])
    if s.chance(0.8):
        return [part("carton", s.printed(), size)]
    return [part(s.pick(["box", "rounded"]), s.material(), size)]


@_called("book")
def book(s: Stock) -> Thing:
    width, height = s.between(0.12, 0.21), s.between(0.012, 0.06)
    length, cover = width * s.between(1.2, 1.5), s.printed()
    return [
        part("box", _paper(s), (width, length - 0.004, height - 0.004), (0, 0, 0.002)),
        part("carton", cover, (0.003, length, height), (-width / 2, 0, 0)),
        *(part("carton", cover, (width, length, 0.002), (0, 0, z)) for z in (0, height - 0.002)),
    ]


@_called("can")
def tin(s: Stock) -> Thing:
    width, height = s.between(0.05, 0.11), s.between(0.06, 0.26)
    if s.chance(0.25):
        width, height = s.between(0.1, 0.24), s.between(0.03, 0.1)
    look, lid = s.printed() if s.chance(0.8) else s.plain(), s.between(0.002, 0.02)
    rim = width * s.between(0.9, 1.05)
    return [
        part("cylinder", look, (width, width, height)),
        part("cylinder", s.second(look), (rim, rim, lid), (0, 0, height)),
    ]


@_called("bottle")
def bottle(s: Stock) -> Thing:
    width, height = s.between(0.05, 0.09), s.between(0.13, 0.3)
    return [
        part(s.shape("bottle"), s.plain(), (width, width, height)),
        part("cylinder", s.printed(), (width * 1.02, width * 1.02, height / 3), (0, 0, height / 9)),
        part("cylinder", s.plain(), (width * 0.42, width * 0.42, 0.02), (0, 0, height - 0.01)),
    ]


@_called("mug")
def mug(s: Stock) -> Thing:
    width, height = s.between(0.065, 0.1), s.between(0.07, 0.13)
    look = s.printed() if s.chance(0.4) else s.plain()
    handle = part(
        "ring", look, (0.05, height * 0.6, 0.01), (width * 0.6, 0, height / 2), (90, 0, 0)
    )
    return [part(s.shape("cup"), look, (width, width, height)), *[handle] * s.chance(0.6)]


@_called("bowl")
def bowl(s: Stock) -> Thing:
    width, height = s.between(0.11, 0.26), s.between(0.02, 0.1)
    if s.chance(0.25):
        return [
            part(s.shape("cup"), s.plain(), (width, width, height), (0, 0, height), (180, 0, 0))
        ]
    thing = [part(s.shape("cup"), s.material(), (width, width, height))]
    filling = s.plain()
    for _ in range(s.rng.integers(4, 12) * s.chance(0.25)):
        at = (*s.rng.uniform(-width / 4, width / 4, 2), height * s.between(0.3, 0.8))
        thing.append(part("ball", s.second(filling), np.full(3, width / 4), at))
    return thing


@_called("vase")
def vase(s: Stock) -> Thing:
    width = s.between(0.07, 0.2)
    return [part(s.shape("vase"), s.material(), (width, width, width * s.between(1, 2.5)))]


@_called("bag")
def bag(s: Stock) -> Thing:
    look = s.printed() if s.chance(0.5) else s.material()
    return [part(s.shape("lump"), look, s.rng.uniform(0.5, 1, 3) * s.between(0.07, 0.3))]


@_called("toy")
def gadget(s: Stock) -> Thing:
    """A few small shapes stuck together."""
    size, look = s.rng.uniform((0.04, 0.06, 0.015), (0.09, 0.17, 0.06)), s.plain()
    shapes = ["rounded", "pillow", "ball", "cylinder"]
    thing = [part(s.pick(shapes), look, size)]
    for _ in range(s.rng.integers(4)):
        at = size * s.rng.uniform((-0.4, -0.4, 0.1), (0.4, 0.4, 0.6))
        thing.append(part(s.pick(shapes), s.second(look), size * s.rng.uniform(0.4, 0.9, 3), at))
    return thing


@_called("pen")
def pen(s: Stock) -> Thing:
    width = s.between(0.009, 0.025)
    return [part("cylinder", s.plain(), (width, width, 0.14), (0, 0.07, width / 2), (90, 0, 0))]


@_called("cable")
def cable(s: Stock) -> Thing:
    look, at, heading, thing = s.second(s.dark()), np.array([0, 0, 0.004]), 0.0, []
    for bend in s.rng.normal(s.between(-20, 20), 15, s.rng.integers(5, 14)):
        thing.append(part("box", look, (0.007, 0.007, 0.042), at, (0, 90, heading)))
        at = at + pose(turn=(0, 0, heading))[:3, 0] * 0.04
        heading += bend
    return thing


@_called("paper")
def sheet(s: Stock) -> Thing:
    look = s.printed() if s.chance(0.3) else s.textured("page", _paper(s).color)
    return [part("carton", look, np.array([0.21, 0.29, 0.0015]) * s.between(0.5, 1.2))]


@_called("keyboard")
def keyboard(s: Stock) -> Thing:
    size = s.rng.uniform((0.25, 0.12, 0.015), (0.46, 0.19, 0.035))
    case, (width, depth, height) = s.plain(0.2), size
    if s.chance(0.5):
        return [part("box", s.textured("keys", case.color), size)]
    thing, keys, left = [part("box", case, size)], s.textured("keys", s.second(case).color), -0.48
    for share in (0.62, 0.13, 0.15):
        at = ((left + share / 2) * width, -0.005, height)
        thing.append(part("box", keys, (share * width, depth * 0.78, 0.007), at))
        left += share + 0.03
    return thing


@_called("mouse")
def mouse(s: Stock) -> Thing:
    return [part("ball", s.plain(0.3), (0.065, 0.115, 0.045), (0, 0, -0.008))]


@_called("machine")
def machine(s: Stock) -> Thing:
    """A case with panels, trays and knobs of other colours, which are not things of their own."""
    size, case = s.rng.uniform((0.15, 0.2, 0.12), (0.5, 0.42, 0.48)), s.plain(0.2)
    thing = [part(s.pick(["box", "box", "rounded"]), case, size)]
    for _ in range(s.rng.integers(2, 8)):
        extent = size * s.rng.uniform((0.1, 0.03, 0.05), (0.85, 0.3, 0.45))
        x, z = (size - extent)[[0, 2]] * (s.between(-0.5, 0.5), s.between(0, 1.15))
        look = s.textured("keys", s.plain(0.3).color) if s.chance(0.2) else s.second(s.dark())
        shape = s.pick(["box", "box", "rounded", "cylinder"])
        thing.append(part(shape, look, extent, (x, -size[1] / 2 + extent[1] / 4, z)))
    return thing


def screen(s: Stock, width: float) -> Thing:
    height, case = width * s.between(0.55, 0.8), s.dark() if s.chance(0.5) else s.plain(0.15)
    lit = replace(s.textured(s.pick(["print", "page"])), glow=s.between(0, 0.6))
    picture = lit if s.chance(0.35) else s.dark()
    return [
        part("box", case, (width, 0.03, height)),
        part("carton", picture, (width * 0.92, 0.004, height * 0.88), (0, -0.016, height * 0.07)),
    ]


@_called("monitor")
def monitor(s: Stock) -> Thing:
    lift, panel = s.between(0.06, 0.18), screen(s, s.between(0.35, 0.65))
    return [
        *placed(panel, pose((0, 0, lift), (s.between(-10, 0), 0, 0))),
        part("box", panel[0].look, (0.07, 0.03, lift + 0.1), (0, 0.04, 0)),
        part(s.pick(["box", "cylinder"]), panel[0].look, (0.24, 0.18, 0.015), (0, 0.02, 0)),
    ]


@_called("laptop")
def laptop(s: Stock) -> Thing:
    lid = placed(screen(s, 0.33), pose((0, 0.12, 0), (s.between(-30, 0), 0, 0)))
    return [part("box", s.textured("keys", lid[0].look.color), (0.33, 0.23, 0.02)), *lid]


def lamp(s: Stock, height: float = 0.35) -> Thing:
    stem, width = s.plain(0.3), s.between(0.14, 0.2) + height / 9
    thing = [
        part("cylinder", stem, (width * 0.8, width * 0.8, 0.025)),
        part("cylinder", stem, (0.025, 0.025, height)),
        part(s.pick(["cone", "cylinder"]), s.plain(), (width, width, width * 0.8), (0, 0, height)),
    ]
    return named("lamp", thing)


def plant(s: Stock, height: float = 0.3) -> Thing:
    pot = height * s.between(0.25, 0.4)
    green = s.rng.uniform((0.05, 0.2, 0.03), (0.3, 0.55, 0.2))
    thing = [part(s.shape("cup"), s.material(), (pot, pot, pot))]
    thing.append(part("cylinder", s.plain(), (0.015, 0.015, height * 0.8)))
    for _ in range(s.rng.integers(10, 40)):
        leaf = height * s.rng.uniform((0.06, 0.01, 0.2), (0.16, 0.012, 0.45))
        at = (*s.rng.normal(0, height / 25, 2), s.between(pot, height * 0.85))
        turn = (s.between(10, 100), 0, s.between(0, 360))
        thing.append(part("leaf", Look(green * s.between(0.6, 1.4)), leaf, at, turn))
    return named("plant", thing)


def small_model(s: Stock) -> Thing:
    return modelled(s, "small").body if s.models["small"] else gadget(s)


def desk_model(s: Stock) -> Thing:
    return modelled(s, "desk").body if s.models["desk"] else machine(s)


TUMBLING = (carton, book, tin, small_model)
UPRIGHT = (monitor, laptop, lamp, plant, machine, desk_model, bottle, vase)
"""These mostly face the front, and carry nothing."""
GROCERIES: dict[Maker, float] = {
    **{carton: 7, book: 2.5, tin: 4, bottle: 1, mug: 1.5, bowl: 1.5},
    **{vase: 0.4, bag: 0.8, gadget: 0.3, small_model: 4},
}
OFFICE: dict[Maker, float] = {
    **{carton: 2, book: 3, tin: 1, bottle: 0.7, mug: 1.5, bag: 0.7, gadget: 1, pen: 1, sheet: 2},
    **{keyboard: 0.5, monitor: 0.5, laptop: 0.4, lamp: 0.2, cable: 0.5, machine: 0.7},
    **{small_model: 5, desk_model: 3},
}
HOME: dict[Maker, float] = {
    **{carton: 1.5, book: 1, tin: 1, bottle: 1, mug: 1, bowl: 1, vase: 0.7, bag: 0.7},
    **{lamp: 0.2, plant: 0.3, machine: 1.2, small_model: 5, desk_model: 6},
}


def choose(s: Stock, weights: dict[Maker, float]) -> Maker:
    totals = list(accumulate(weights.values()))
    return list(weights)[bisect(totals, s.between(0, totals[-1]))]
