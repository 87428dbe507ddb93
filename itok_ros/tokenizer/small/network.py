"""The trained decoders of the small model, and their file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itok_ros.tokenizer.small.anchor_decoder import AnchorDecoder, Anchors
from itok_ros.tokenizer.small.cells import Cells
from itok_ros.tokenizer.small.group_decoder import GroupDecoder
from itok_ros.tokenizer.small.links import link_views
from itok_ros.tokenizer.small.parts import load_part, save_part
from itok_ros.tokenizer.small.seeds import find_seeds
from itok_ros.tokenizer.small.shape import FORMAT, SHAPES

WEIGHTS_NAME = "small.safetensors"
SHIPPED_ROOT = Path(__file__).parent


@dataclass(frozen=True, eq=False)
class DecodedView:
    cells: Cells
    tokens: Float[Tensor, "anchor width"]
    proposals: Float[Tensor, "anchor anchor"]


def cell_weights(area: Tensor) -> Tensor:
    """Between counting cells and counting pixels, so that detail matters but slivers do not."""
    return area.sqrt() / 12


class SmallNetwork(nn.Module):
    def __init__(self, format: str = FORMAT) -> None:
        super().__init__()
        self.format = format
        self.anchors = AnchorDecoder(SHAPES[format])
        self.groups = GroupDecoder(SHAPES[format])

    @torch.no_grad()
    def decoded(self, cells: Cells, anchors: Anchors) -> list[DecodedView]:
        tokens, proposals = anchors.tokens.detach(), self.anchors.propose(anchors).sigmoid()
        return [DecodedView(cells[n], tokens[n], proposals[n]) for n in range(len(tokens))]

    @torch.autocast("cuda", enabled=False)
    def group(
        self, views: Sequence[DecodedView], poses: Float[Tensor, "view 4 4"]
    ) -> Float[Tensor, "anchor group+1"]:
        """The assignment of all views' anchors, in order."""
        cells = [view.cells for view in views]
        weights = cell_weights(torch.stack([one.area for one in cells]))
        proposals = torch.stack([view.proposals for view in views])
        seeds = find_seeds(proposals, weights, link_views(cells, poses))
        points = torch.stack([one.points for one in cells])
        points = points @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
        tokens = torch.cat([view.tokens for view in views])
        return self.groups(tokens, points.flatten(0, 1), weights.flatten(), seeds)

    def save(self, root: Path) -> None:
        save_part(self, root / WEIGHTS_NAME, self.format)

    @classmethod
    def load(cls, root: Path) -> "SmallNetwork":
        return load_part(root / WEIGHTS_NAME, {format: partial(cls, format) for format in SHAPES})
