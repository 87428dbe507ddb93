"""What hangs on walls and lies flat on floors."""

from dataclasses import replace

import numpy as np

from itok_ros.training.simulator import furniture, small_things
from itok_ros.training.simulator.parts import Stock, Thing, named, part, placed, pose

WALL_THINGS = (
    *("door", "window", "picture", "picture", "poster", "poster", "paper", "paper", "switch"),
    *("television", "curtain", "blind", "cabinet", "cabinet", "whiteboard"),
)


def rug(s: Stock) -> Thing:
    look = s.printed() if s.chance(0.2) else s.material()
    return named("rug", [part("slab", look, (s.between(1, 2.2), s.between(0.8, 1.8), 0.012))])


def wall_thing(s: Stock) -> Thing:
    """Its back is near y = 0, and it is already at its height."""
    name = s.pick(WALL_THINGS)
    lift = {"door": 0, "curtain": 0.1, "cabinet": s.between(1.35, 1.6)}
    return placed(named(name, _build(s, name)), pose((0, 0, lift.get(name, s.between(0.85, 1.45)))))


def _build(s: Stock, name: str) -> Thing:
    width, height, look = s.between(0.25, 1.2), s.between(0.3, 0.9), s.material()
    match name:
        case "cabinet":
            body = furniture.cabinet(s).body
            return placed(body, np.diag([0.8, 0.6, 0.55, 1]))
        case "door":
            return [
                part("box", s.second(look), (1.0, 0.02, 2.1)),
                part("slab", look, (0.86, s.between(0.03, 0.06), 2.03)),
                part("box", s.plain(0.2), (0.13, 0.08, 0.025), (0.33, -0.03, 1)),
            ]
        case "window":
            return _window(s, width + 0.5, height + 0.4)
        case "picture" | "whiteboard":
            rim, thick = s.between(0.02, 0.15), s.between(0.02, 0.08)
            face = s.printed() if name == "picture" else s.textured("page")
            art = part("carton", face, (width, thick + 0.004, height), (0, 0, rim / 2))
            return [part("box", look, (width + rim, thick, height + rim)), art]
        case "poster":
            return [part(s.pick(["carton", "box"]), s.printed(), (width, 0.006, height))]
        case "paper":
            return [part("carton", s.textured("page"), (0.21, 0.004, 0.29))]
        case "television":
            return placed(small_things.screen(s, width + 0.3), pose((0, -0.05, 0)))
        case "switch":
            size = s.rng.uniform((0.08, 0.03, 0.08), (0.3, 0.2, 0.35))
            return [part(s.pick(["rounded", "box"]), s.plain(), size)]
        case "blind":
            step = s.between(0.04, 0.1)
            slat, slats = (width + 0.4, 0.004, step * 0.8), np.arange(0, height + 0.3, step)
            return [part("box", look, slat, (0, -0.02, z), (35, 0, 0)) for z in slats]
    folds = np.arange(0, width, 0.07)
    return [part("cylinder", look, (0.1, 0.08, 2.2), (x, -0.08, 0)) for x in folds]


def _window(s: Stock, width: float, height: float) -> Thing:
    frame, outside = s.plain(0.2), replace(s.material(0.4), glow=s.between(0.3, 2))
    posts, rails = (
        np.linspace(-0.5, 0.5, s.rng.integers(2, 5)),
        np.linspace(0, 1, s.rng.integers(2, 4)),
    )
    return [
        part("box", outside, (width, 0.01, height)),
        *(part("box", frame, (0.05, 0.07, height), (x * width, 0, 0)) for x in posts),
        *(part("box", frame, (width + 0.05, 0.07, 0.05), (0, 0, z * height)) for z in rails),
    ]
