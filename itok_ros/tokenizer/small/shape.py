"""The sizes of the small model's decoders, by the format of their file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Shape:
    width: int
    heads: int
    layers: int
    border_width: int
    look_width: int
    bias_width: int


FORMAT = "itok-small-2"
SHAPES = {
    "itok-small-1": Shape(96, 4, 4, border_width=64, look_width=32, bias_width=12),
    FORMAT: Shape(192, 6, 6, border_width=96, look_width=96, bias_width=16),
}
