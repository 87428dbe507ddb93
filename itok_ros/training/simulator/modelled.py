"""Real meshes as things: resized a little, and often in other colours."""

import numpy as np

from itok_ros.geometry.transforms import rigid
from itok_ros.training.simulator.models import Model, Piece
from itok_ros.training.simulator.parts import Furniture, Look, Part, Stock

UPHOLSTERED_OR_PAINTED = ("chairs", "tables", "sofas", "furniture")
SMALLEST = 0.08


def modelled(s: Stock, place: str) -> Furniture:
    """One of the stock's models for `place`. What hangs on a wall is at its height."""
    model = s.model(place)
    scale = s.rng.uniform(0.9, 1.12, 3) * max(s.between(0.92, 1.1), SMALLEST / model.size.max())
    if place == "small":
        scale *= s.between(0.9, 1.3)
    elif place == "tables":
        scale[:2] *= s.rng.uniform(0.9, 1.3, 2)
    size = model.size * scale
    lift = model.elevation if place == "wall" else 0
    placement = rigid(np.diag(size), (0, 0, lift + size[2] / 2))
    body = [
        Part(mesh, look, placement, model.name)
        for mesh, look in zip(model.pieces, _looks(s, model), strict=True)
    ]
    tops = model.tops if place in ("tables", "furniture") else []
    return Furniture(body, [top.scaled(scale) for top in tops])


def _looks(s: Stock, model: Model) -> list[Look]:
    own = [_own_look(s, name, piece) for name, piece in model.pieces.items()]
    plain = model.place in UPHOLSTERED_OR_PAINTED
    if s.chance(0.25 if model.place == "chairs" else 0.07):
        return [s.dark() if plain or not look.texture else look for look in own]
    if s.chance(0.4 if plain else 0.7):
        return own
    first = s.board() if model.place == "tables" else s.material()
    others = [first, *(s.second(first) for _ in own[1:])]
    return [
        other if plain or not look.texture else look
        for look, other in zip(own, others, strict=True)
    ]


def _own_look(s: Stock, name: str, piece: Piece) -> Look:
    color = piece.color.clip(0.07) * s.rng.uniform(0.92, 1, 3) * s.between(0.8, 1)
    return Look(color, None if piece.texture is None else name)
