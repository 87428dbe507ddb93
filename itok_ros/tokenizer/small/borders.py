"""Which cells touch, and what changes where they do."""

import torch
from jaxtyping import Float, Int
from torch import Tensor

from itok_ros.tokenizer.small.clustering import ANCHORS
from itok_ros.tokenizer.small.indexing import rows_at, sums_by

NEIGHBOURS = 10
BORDER_TRAITS = 8


def find_borders(
    owner: Int[Tensor, "view height width"], surface: Float[Tensor, "view height width 8"]
) -> tuple[
    Int[Tensor, "view anchor neighbour"],
    Float[Tensor, "view anchor neighbour"],
    Float[Tensor, "view anchor neighbour trait"],
]:
    """Each cell's neighbours, and its borders' lengths and traits. A length of 0 is padding.

    `surface` holds log depth, normal, Lab colour, and whether depth was measured.
    """
    planes = surface.movedim(3, 0).contiguous()
    across, down = _steps(owner, planes, 0), _steps(owner.mT, planes.mT, 1)
    pairs, traits = (torch.cat(parts, dim=1) for parts in zip(across, down, strict=True))
    sums = sums_by(traits, pairs, ANCHORS**2)
    lengths = sums[..., -1].unflatten(1, (ANCHORS, ANCHORS))
    lengths = lengths + lengths.mT
    lengths.diagonal(dim1=1, dim2=2).zero_()
    lengths, neighbours = lengths.topk(NEIGHBOURS)
    own = torch.arange(ANCHORS, device=owner.device)[:, None]
    onward, back = (
        rows_at(sums, at) for at in (own * ANCHORS + neighbours, neighbours * ANCHORS + own)
    )
    back[..., 0].neg_()  # a step down one way is a step up the other
    return neighbours, lengths, (onward + back)[..., :-1] / lengths[..., None].clamp(min=1)


def _steps(owner: Tensor, planes: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """For each step to the right in every second row: the two cells, its traits, and its length."""

    def sides(image: Tensor, reach: int = 0) -> tuple[Tensor, Tensor]:
        rows, end = image[..., 2:-3:2, :], image.shape[-1] - 3
        return rows[..., 2 - reach : end - reach], rows[..., 3 + reach : end + 1 + reach]

    def change(image: Tensor, reach: int) -> Tensor:
        here, there = sides(image, reach)
        return there - here

    def size(vectors: Tensor) -> Tensor:
        return vectors.square().sum(dim=0).sqrt()

    log_depth, normals, lab, measured = planes[0], planes[1:4], planes[4:7], planes[7]
    jump, turn, tint = (50 * change(log_depth, 1)).asinh(), change(normals, 2), change(lab, 1)
    traits = [
        jump,
        jump.abs(),
        2 * size(turn),
        3 * turn[axis],  # convex or concave
        8 * tint[0].abs(),
        15 * size(tint[1:]),
        15 * size(change(lab, 0)),
        torch.mul(*sides(measured)),
        torch.ones_like(jump),
    ]
    here, there = sides(owner)
    return (here * ANCHORS + there).flatten(1), 2 * torch.stack(traits, dim=3).flatten(1, 2)
