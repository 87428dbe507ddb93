"""The dense prediction head that turns four layers of the trunk into a point for every pixel."""

import math
from collections.abc import Sequence
from functools import cache

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from itok_ros.tokenizer.paper.config import PATCH
from itok_ros.tokenizer.paper.rotary import frequencies

Maps = Float[Tensor, "view channel row column"]


@cache
def _position_code(shape: torch.Size, aspect: float, device: torch.device) -> Tensor:
    channels, rows, columns = shape

    def waves(count: int, extent: float) -> Float[Tensor, "channel/2 count"]:
        places = (2 * torch.arange(count) + 1 - count) / count * extent / math.hypot(1, aspect)
        angles = frequencies(channels // 4)[:, None] * places
        return 0.1 * torch.cat([angles.sin(), angles.cos()])

    halves = torch.broadcast_tensors(waves(columns, aspect)[:, None], waves(rows, 1)[..., None])
    return torch.cat(halves).to(device)


def _enlarge(maps: Maps, size: Sequence[int]) -> Maps:
    return functional.interpolate(maps, tuple(size), mode="bilinear", align_corners=True)


class ResidualUnit(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(width, width, 3, padding=1)
        self.conv2 = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, maps: Maps) -> Maps:
        # The weights were trained with the skip taken after this activation.
        maps = maps.relu()
        return maps + self.conv2(self.conv1(maps).relu())


class Fusion(nn.Module):
    def __init__(self, width: int, coarsest: bool) -> None:
        super().__init__()
        if not coarsest:
            self.resConfUnit1 = ResidualUnit(width)
        self.resConfUnit2 = ResidualUnit(width)
        self.out_conv = nn.Conv2d(width, width, 1)

    def forward(self, level: Maps, coarser: Maps | None, size: Sequence[int]) -> Maps:
        fused = level if coarser is None else coarser + self.resConfUnit1(level)
        # A pointwise layer commutes with interpolation, and costs a quarter before it.
        return _enlarge(self.out_conv(self.resConfUnit2(fused)), size)


class PointHead(nn.Module):
    def __init__(self, tap_width: int, level_widths: Sequence[int], width: int, last: int) -> None:
        super().__init__()
        finest, fine, _, coarsest = level_widths
        self.norm = nn.LayerNorm(tap_width)
        self.projects = nn.ModuleList(nn.Conv2d(tap_width, level, 1) for level in level_widths)
        self.resize_layers = nn.ModuleList(
            [
                nn.ConvTranspose2d(finest, finest, 4, stride=4),
                nn.ConvTranspose2d(fine, fine, 2, stride=2),
                nn.Identity(),
                nn.Conv2d(coarsest, coarsest, 3, stride=2, padding=1),
            ]
        )
        self.scratch = nn.ModuleDict()
        for number, level in enumerate(level_widths, start=1):
            self.scratch[f"layer{number}_rn"] = nn.Conv2d(level, width, 3, padding=1, bias=False)
            self.scratch[f"refinenet{number}"] = Fusion(width, coarsest=number == 4)
        self.scratch["output_conv1"] = nn.Conv2d(width, width // 2, 3, padding=1)
        self.scratch["output_conv2"] = nn.Sequential(
            nn.Conv2d(width // 2, last, 3, padding=1), nn.ReLU(), nn.Conv2d(last, 4, 1)
        )

    def forward(
        self, taps: Sequence[Float[Tensor, "view patch channel"]], height: int, width: int
    ) -> Float[Tensor, "view height width 3"]:
        def coded(maps: Maps) -> Maps:
            return maps + _position_code(maps.shape[1:], width / height, maps.device)

        levels = []
        for index, tap in enumerate(taps):
            maps = self.norm(tap).transpose(1, 2).unflatten(2, (height // PATCH, width // PATCH))
            maps = self.resize_layers[index](coded(self.projects[index](maps)))
            levels.append(self.scratch[f"layer{index + 1}_rn"](maps))
        sizes = [(height // 2, width // 2), *(level.shape[2:] for level in levels)]
        fused = None
        for index in reversed(range(len(levels))):
            fused = self.scratch[f"refinenet{index + 1}"](levels[index], fused, sizes[index])
        full = coded(_enlarge(self.scratch["output_conv1"](fused), (height, width)))
        # The fourth channel is a confidence, which fine-tuning left untrained.
        logarithmic = self.scratch["output_conv2"](full)[:, :3].movedim(1, -1)
        return logarithmic.sign() * logarithmic.abs().expm1()
