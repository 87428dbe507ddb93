"""What stands on floors."""

from itertools import product

import numpy as np

from itok_ros.training.simulator import small_things
from itok_ros.training.simulator.parts import (
    Furniture,
    Look,
    Stock,
    Thing,
    bounds,
    named,
    part,
    placed,
    pose,
)
from itok_ros.training.simulator.tops import Top


def _legs(s: Stock, look: Look, width: float, depth: float, height: float) -> Thing:
    thick, shape = s.between(0.02, 0.06), s.pick(["box", "cylinder"])
    x, y = width / 2 - thick, depth / 2 - thick
    match s.pick(["four", "four", "four", "column", "sides", "sledge"]):
        case "column":
            spokes = [
                part("box", look, (0.035, 0.035, 0.3), (0, 0, 0.05), (90, 0, 72 * n))
                for n in range(5)
            ]
            foot = spokes if s.chance(0.6) else [part("cylinder", look, (0.45, 0.45, 0.03))]
            return [part("cylinder", look, (0.07, 0.07, height)), *foot]
        case "sides":
            return [part("box", look, (0.03, 2 * y, height), (side, 0, 0)) for side in (-x, x)]
        case "sledge":
            posts = [part(shape, look, (0.025, 0.025, height), (side, -y, 0)) for side in (-x, x)]
            return posts + [
                part("box", look, (0.025, 2 * y, 0.025), (side, 0, 0)) for side in (-x, x)
            ]
    return [part(shape, look, (thick, thick, height), (*at, 0)) for at in product((-x, x), (-y, y))]


def table(s: Stock) -> Furniture:
    width, depth, thick = s.between(0.8, 2.6), s.between(0.6, 1.2), s.between(0.02, 0.06)
    height, look = s.between(0.35, 0.5) if s.chance(0.15) else s.between(0.7, 0.8), s.board()
    shape, usable = "slab", 1.0
    if s.chance(0.2):
        shape, usable, width = "cylinder", 0.72, depth
    legs = _legs(s, s.second(look), width * usable, depth * usable, height - thick)
    board = part(shape, look, (width, depth, thick), (0, 0, height - thick))
    return Furniture(named("table", [board, *legs]), [Top(width * usable, depth * usable, height)])


def chair(s: Stock) -> Furniture:
    width, height, thick = s.between(0.4, 0.58), s.between(0.38, 0.48), s.between(0.02, 0.09)
    look, shape = s.dark() if s.chance(0.25) else s.material(), s.pick(["box", "rounded", "pillow"])
    frame, tall, gap = s.second(look), s.between(0.35, 0.65), s.between(0, 0.22)
    back = [part(shape, look, (width, thick, tall - gap), (0, 0, gap))]
    back += [part("box", frame, (0.025, 0.025, tall * 0.8), (x * width, 0, 0)) for x in (-0.4, 0.4)]
    body = [part(shape, look, (width, width, thick), (0, 0, height))]
    body += _legs(s, frame, width, width, height + thick / 2)
    if s.chance(0.9):
        body += placed(back, pose((0, width / 2, height), (s.between(-18, 0), 0, 0)))
    for x in (-width / 2, width / 2) * s.chance(0.4):
        body.append(part("rounded", frame, (0.05, width, 0.03), (x, 0.03, height + 0.22)))
        body.append(part("box", frame, (0.025, 0.03, 0.23), (x, -width / 3, height)))
    return Furniture(named("chair", body))


def sofa(s: Stock) -> Furniture:
    seats, span, depth = int(s.rng.integers(1, 4)), s.between(0.55, 0.8), s.between(0.75, 1)
    look, arm, tall = s.material(), s.between(0.1, 0.28), s.between(0.7, 0.95)
    width, soft, lift = seats * span, s.pick(["rounded", "pillow"]), s.between(0, 0.12)
    body = [part("rounded", look, (width + arm, depth, 0.32 - lift), (0, 0, lift))]
    body.append(part("rounded", look, (width + arm, 0.2, tall - lift), (0, depth / 2 - 0.1, lift)))
    arm_size = (arm, depth, s.between(0.45, 0.6))
    body += [part("rounded", look, arm_size, (x * (width + arm), 0, lift)) for x in (-0.5, 0.5)]
    padded_back = s.chance(0.5)
    for x in (np.arange(seats) + 0.5) * span - width / 2:
        body.append(part(soft, look, (span * 1.03, depth - 0.15, 0.17), (x, -0.08, 0.28)))
        if padded_back:
            body.append(
                part(soft, look, (span, 0.18, 0.42), (x, depth / 2 - 0.3, 0.42), (-12, 0, 0))
            )
    return Furniture(named("sofa", body))


def cushioned(s: Stock, seat: Furniture) -> Furniture:
    (left, _, _), (right, back, _) = bounds(seat.body)
    cushions = []
    for x in np.arange(left + 0.45, right - 0.35, 0.55):
        for layer in range(s.rng.choice([0, 0, 1, 1, 2])):
            side = s.between(0.3, 0.5)
            at = (x + s.between(-0.12, 0.12), back - 0.48 - 0.12 * layer, 0.41)
            shape, turn = s.pick(["pillow", s.shape("lump")]), s.rng.normal((-22, 0, 0), 9)
            cushion = part(shape, s.material(1), (side, 0.14, side), at, turn)
            cushions.append(named("cushion", [cushion]))
    return Furniture(seat.body, loose=cushions)


def cabinet(s: Stock) -> Furniture:
    width, depth = s.between(0.4, 3 if s.chance(0.3) else 1.6), s.between(0.35, 0.65)
    height, look = s.between(0.5, 1.15) if s.chance(0.7) else s.between(1.5, 2.1), s.material(0.6)
    body = [part("slab", look, (width, depth, height))]
    body.append(part("slab", s.second(look), (width + 0.02, depth + 0.03, 0.03), (0, 0, height)))
    columns, rows = max(1, round(width / s.between(0.4, 0.8))), int(s.rng.choice([0, 1, 1, 2, 4]))
    front, handle = look if s.chance(0.75) else s.material(), s.plain(0.2)
    grip = s.rng.permutation([0.015, s.between(0.03, 0.2)])
    for column, row in product(range(columns), range(rows)):
        x, z = (column + 0.5) * width / columns - width / 2, row * height / rows
        size = (width / columns - 0.012, 0.02, height / rows - 0.012)
        body.append(part("box", front, size, (x, -depth / 2, z)))
        at = (x, -depth / 2 - 0.02, z + size[2] / 2)
        body.append(part("box", handle, (grip[0], 0.03, grip[1]), at))
    return Furniture(named("cabinet", body), [Top(width, depth, height + 0.03)] * (height < 1.4))


def shelf(s: Stock) -> Furniture:
    width, depth, step = s.between(0.5, 1.2), s.between(0.28, 0.45), s.between(0.3, 0.45)
    look, levels = s.material(0.6), step * np.arange(s.rng.integers(3, 6)) + 0.05
    body = [part("box", look, (width, depth, 0.025), (0, 0, z - 0.025)) for z in levels]
    body += [part("box", look, (0.025, depth, levels[-1]), (x * width, 0, 0)) for x in (-0.5, 0.5)]
    body += [part("box", look, (width, 0.01, levels[-1]), (0, depth / 2, 0))] * s.chance(0.7)
    tops = [Top(width - 0.04, depth, z, step - 0.03) for z in levels[1:]]
    return Furniture(named("shelf", body), tops)


def floor_thing(s: Stock) -> Furniture:
    size = s.rng.uniform((0.25, 0.25, 0.25), (0.55, 0.5, 0.7))
    match s.pick(["plant", "lamp", "bin", "box", "box", "bag", "machine", "person"]):
        case "plant":
            return Furniture(small_things.plant(s, s.between(0.6, 1.6)))
        case "lamp":
            return Furniture(small_things.lamp(s, s.between(1, 1.6)))
        case "bin":
            return Furniture(
                named("trash can", [part(s.shape("cup"), s.material(), size[[0, 0, 2]])])
            )
        case "box":
            look = s.printed() if s.chance(0.3) else s.material()
            return Furniture(
                named("box", [part("carton", look, size)]), [Top(*size)] * s.chance(0.4)
            )
        case "bag":
            return Furniture(named("bag", [part(s.shape("lump"), s.material(1), size)]))
        case "machine":
            return Furniture(placed(small_things.machine(s), np.diag([1.4, 1.4, 2, 1])))
    return Furniture(named("person", person(s)))


def person(s: Stock) -> Thing:
    shirt, trousers = s.material(1), s.plain()
    skin = Look(np.array([1, 0.75, 0.6]) * s.between(0.3, 1))
    body = [part("pillow", shirt, (0.42, 0.25, 0.68), (0, 0, 0.82))]
    body.append(part("ball", skin, (0.18, 0.2, 0.26), (0, 0, 1.47)))
    for side in (-1, 1):
        leg, arm = (180 + s.between(-12, 12), 0, 0), (180 + s.between(-50, 20), -8 * side, 0)
        body.append(part("pillow", trousers, (0.17, 0.18, 0.95), (0.1 * side, 0, 0.93), leg))
        body.append(part("pillow", shirt, (0.1, 0.1, 0.65), (0.23 * side, 0, 1.44), arm))
    return body
