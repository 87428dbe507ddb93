"""Does the map notice what changed? Simulated rooms, through the shipped tokenizer.

A camera tours a cluttered table. Two things are then removed and four moved, and it tours again
on another path. Only things that the first tour mapped are counted.
"""

import argparse
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from itok_ros.geometry.camera import Camera
from itok_ros.geometry.transforms import Pose, look_at
from itok_ros.mapping.object_map import ObjectMap
from itok_ros.pipeline import Pipeline
from itok_ros.training.data.source import Clip
from itok_ros.training.simulator import furniture, small_things
from itok_ros.training.simulator.clips import Simulator
from itok_ros.training.simulator.parts import Stock, Thing, corners, part, placed, pose
from itok_ros.training.simulator.tops import Top

CAMERA = Camera(640, 480, 525, 525, 319.5, 239.5)
THINGS, REMOVED, MOVED, STOPS = 11, 2, 4, 7
LEAST_SIDE = 0.06


class Visit(NamedTuple):
    before: Clip
    after: Clip
    things: set[int]
    removed: set[int]
    moved: set[int]


def free_spot(stock: Stock, thing: Thing, others: list[Thing], top: Top) -> Thing | None:
    """`thing`, turned, somewhere on the table clear of the others."""
    for _ in range(100):
        turned = placed(thing, pose(turn=(0, 0, stock.between(0, 360))))
        low, high = corners(turned).min(axis=0), corners(turned).max(axis=0)
        room = (np.array([top.width, top.depth]) - (high - low)[:2]).clip(0) / 2
        shift = np.append(
            stock.rng.uniform(-room, room) - (low + high)[:2] / 2, top.height - low[2]
        )
        boxes = [corners(other)[:, :2] - shift[:2] for other in others]
        if not any(((box.min(0) < high[:2]) & (box.max(0) > low[:2])).all() for box in boxes):
            return placed(turned, pose(shift))
    return None


def tour(stock: Stock, top: Top) -> list[Pose]:
    angles = stock.between(-0.3, 0.3) + np.linspace(0, np.pi, STOPS)
    eyes = np.stack(
        [1.2 * np.cos(angles), -1.0 * np.sin(angles), top.height + 0.65 + 0 * angles], 1
    )
    aims = stock.rng.normal((0, 0, top.height), (0.1, 0.05, 0), (STOPS, 3))
    return [look_at(eye, aim, (0, 0, 1)) for eye, aim in zip(eyes, aims, strict=True)]


def map_ids(pipeline: Pipeline, views: Clip) -> dict[int, int]:
    """Each thing's object: the one whose masks overlap it by more than half."""
    results = [*(pipeline.add(view.frame) for view in views), pipeline.flush()]
    masks = [r.object_ids(v) for r in results if r for v in r.scene.views[-r.new_views :]]
    with pipeline.map.paused() as ledger:
        found = np.array([ledger.successor(id) for id in range(ledger.next_id)])[np.array(masks)]
    truth, ids = np.array([view.ids for view in views]), {}
    for number in np.unique(truth[truth > 0]).tolist():
        id = int(np.bincount(found[truth == number]).argmax())
        both, either = (truth == number) & (found == id), (truth == number) | (found == id)
        if id and both.sum() > 0.5 * either.sum():
            ids[number - 1] = id
    return ids


def visit(simulator: Simulator, seed: list[int]) -> Visit:
    stock, things = simulator.stock, list[Thing]()
    stock.rng = np.random.default_rng(seed)
    while (table := furniture.table(stock)).tops[0].width < 1 or table.tops[0].width > 1.5:
        pass
    top, floor = table.tops[0], [part("wall", stock.material(), (8, 8, 0.1), (0, 0, -0.1))]
    walls = [part("wall", stock.material(0.4), (8, 0.1, 3), (0, 2, 0))]
    for _ in range(40):
        thing = small_things.choose(stock, small_things.GROCERIES)(stock)
        fits = len(things) < THINGS and np.sort(np.ptp(corners(thing), axis=0))[1] > LEAST_SIDE
        if fits and (thing_on_table := free_spot(stock, thing, things, top)):
            things.append(thing_on_table)
    scenery = [floor, walls, table.body]
    simulator.renderer.light(stock.rng, np.array([4, 4, 2.8]))
    order = stock.rng.permutation(len(things)).tolist()
    removed, moved, changed = set(order[:REMOVED]), set(), list(things)
    for number in order[REMOVED : REMOVED + MOVED]:
        if elsewhere := free_spot(stock, things[number], things + changed, top):
            changed[number] = elsewhere
            moved.add(number)
    changed = [[] if number in removed else thing for number, thing in enumerate(changed)]
    before, after = (
        [
            simulator.view(there + scenery, CAMERA, at, n)
            for n, at in enumerate(tour(stock, top), start)
        ]
        for there, start in ((things, 0), (changed, 100))
    )
    return Visit(before, after, set(order), removed, moved)


def outcome(pipeline: Pipeline, visit: Visit) -> Counter[str]:
    pipeline.map = ObjectMap()
    before = map_ids(pipeline, visit.before)
    present = {known.id for known in pipeline.map.objects()}
    mapped = {number for number in visit.things if before.get(number) in present}
    after = map_ids(pipeline, visit.after)
    with pipeline.map.paused() as ledger:
        now = {number: ledger.successor(id) for number, id in before.items()}
    present = {known.id for known in pipeline.map.objects()}
    removed, moved = mapped & visit.removed, mapped & visit.moved
    untouched = mapped - removed - moved
    return Counter(
        {
            "things": len(visit.things),
            "mapped": len(mapped),
            "removed": len(removed),
            "removals noticed": sum(now[n] not in present for n in removed),
            "moved": len(moved),
            "moved kept their id": sum(now[n] == before[n] == after.get(n) for n in moved),
            "untouched": len(untouched),
            "untouched dropped": sum(now[n] not in present for n in untouched),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rooms", type=int, default=16)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--meshes", type=Path)
    parser.add_argument("--textures", type=Path)
    arguments = parser.parse_args()
    simulator = Simulator(Stock(arguments.seed, arguments.meshes, arguments.textures))
    pipeline, totals = Pipeline(), Counter[str]()
    for room in range(arguments.rooms):
        totals.update(outcome(pipeline, visit(simulator, [arguments.seed, room])))
    print(dict(totals))


if __name__ == "__main__":
    main()
