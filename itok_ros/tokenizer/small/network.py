"""The trained part of the small model, and its file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from jaxtyping import Float
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_model, save
from torch import Tensor, nn

from itok_ros.errors import ItokError
from itok_ros.files import replacing
from itok_ros.tokenizer.small.anchor_decoder import AnchorDecoder, Anchors
from itok_ros.tokenizer.small.cells import Cells
from itok_ros.tokenizer.small.group_decoder import GroupDecoder
from itok_ros.tokenizer.small.links import link_views
from itok_ros.tokenizer.small.seeds import find_seeds

WEIGHTS_NAME = "small.safetensors"
SHIPPED_ROOT = Path(__file__).parent
FORMAT = "itok-small-1"


@dataclass(frozen=True, eq=False)
class DecodedView:
    cells: Cells
    tokens: Float[Tensor, "anchor width"]
    proposals: Float[Tensor, "anchor anchor"]


def cell_weights(cells: Cells) -> Float[Tensor, "anchor"]:
    """Between counting cells and counting pixels, so that detail matters but slivers do not."""
    return cells.area.sqrt() / 12


class SmallNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.anchors = AnchorDecoder()
        self.groups = GroupDecoder()

    @torch.no_grad()
    def decoded(self, cells: Cells, anchors: Anchors) -> DecodedView:
        return DecodedView(cells, anchors.tokens.detach(), self.anchors.propose(anchors).sigmoid())

    def group(
        self, views: Sequence[DecodedView], poses: Float[Tensor, "view 4 4"]
    ) -> Float[Tensor, "anchor group+1"]:
        """The assignment of all views' anchors, in order."""
        cells = [view.cells for view in views]
        weights = [cell_weights(one) for one in cells]
        seeds = find_seeds([view.proposals for view in views], weights, link_views(cells, poses))
        points = [c.points @ at[:3, :3].T + at[:3, 3] for c, at in zip(cells, poses, strict=True)]
        tokens = torch.cat([view.tokens for view in views])
        return self.groups(tokens, torch.cat(points), torch.cat(weights), seeds)

    def save(self, root: Path) -> None:
        with replacing(root / WEIGHTS_NAME) as draft:
            draft.write_bytes(save(self.state_dict(), {"format": FORMAT}))

    @classmethod
    def load(cls, root: Path) -> "SmallNetwork":
        path, network = root / WEIGHTS_NAME, cls()
        try:
            with safe_open(path, "pt") as stored:
                found = (stored.metadata() or {}).get("format")
            if found != FORMAT:
                raise ItokError(f"{path} has format {found!r}; this release reads {FORMAT!r}")
            load_model(network, path)
        except (SafetensorError, RuntimeError, OSError) as error:
            raise ItokError(f"cannot read the weights in {path}: {error}") from error
        return network
