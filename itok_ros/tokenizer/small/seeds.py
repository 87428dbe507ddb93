"""From every anchor's proposed mask to a few seeds, each one object across the batch's views."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from itok_ros.tokenizer.small.links import Links

Proposals = Float[Tensor, "anchor anchor"]
Masks = Float[Tensor, "anchor seed"]

SAME_OBJECT_OVERLAP = 0.45


@dataclass(frozen=True, eq=False)
class Seeds:
    """Anchors are those of all views, in order."""

    masks: Masks
    carried: Masks
    """What the other views' masks say of each anchor's surface."""
    witnesses: Float[Tensor, "anchor"]
    """How many other views see that surface."""


def find_seeds(proposals: Sequence[Proposals], weights: Sequence[Tensor], links: Links) -> Seeds:
    views = range(len(proposals))
    masks = [_distinct(_consensus(view, proposals, links), weights[view]) for view in views]
    members = _join(masks, weights, links).split([mask.shape[1] for mask in masks])
    masks = [(mask @ member).clamp(max=1) for mask, member in zip(masks, members, strict=True)]
    carried = [torch.zeros_like(mask) for mask in masks]
    witnesses = [torch.zeros_like(weight) for weight in weights]
    for (view, other), link in links.items():
        carried[view] += link @ masks[other]
        witnesses[view] += link.sum(dim=1)
    seen = torch.cat(witnesses)
    return Seeds(torch.cat(masks), torch.cat(carried) / (seen[:, None] + 0.1), seen)


def _consensus(view: int, proposals: Sequence[Proposals], links: Links) -> Proposals:
    """Averages each pair's probability over all the views that see both."""
    total, votes = proposals[view].clone(), torch.ones_like(proposals[view])
    for other in (b for a, b in links if a == view):
        link = links[view, other]
        total += link @ proposals[other] @ link.T
        votes += link.sum(dim=1).outer(link.sum(dim=1))
    return (total + total.T) / (2 * votes)


def _distinct(proposals: Proposals, weights: Tensor) -> Masks:
    """The most self-consistent proposals that do not overlap."""
    inside = (proposals > 0.5).float().fill_diagonal_(1) * weights
    sizes = inside.sum(dim=1)
    shared = inside @ proposals
    agreement = shared / (sizes[:, None] + weights @ proposals - shared)
    order = ((agreement * inside).sum(dim=1) / sizes).argsort(descending=True, stable=True)
    shares = (inside / sizes[:, None]).cpu().numpy()
    chosen, free = [], np.ones(len(shares), np.float32)
    for anchor in order.tolist():
        if free[anchor] and shares[anchor] @ free > 0.5:
            chosen.append(shares[anchor] * free)
            free[shares[anchor] > 0] = 0
    voters = functional.normalize(torch.from_numpy(np.stack(chosen)).to(proposals), p=1, dim=1)
    return (voters @ proposals).T


def _join(masks: Sequence[Masks], weights: Sequence[Tensor], links: Links) -> Tensor:
    """One-hot rows that say which seed each view's masks belong to."""
    hard = [functional.one_hot(mask.argmax(dim=1), mask.shape[1]).float() for mask in masks]
    view_of = np.repeat(np.arange(len(masks)), [mask.shape[1] for mask in masks])
    shared = np.zeros((len(view_of), len(view_of)))
    for (a, b), link in links.items():
        landed = (hard[a] * weights[a][:, None]).T @ link @ hard[b]
        shared[np.ix_(view_of == a, view_of == b)] = landed.cpu().numpy()
    present = np.eye(len(masks))[view_of]
    visible = shared @ present
    shared, seed_of = shared + shared.T, np.arange(len(view_of))
    while True:
        # Dice, counted only where a view of one could have seen the other.
        chances = visible @ present.T
        overlap = np.triu(shared / (chances + chances.T + 2), 1)
        kept, merged = np.unravel_index(overlap.argmax(), overlap.shape)
        if overlap[kept, merged] < SAME_OBJECT_OVERLAP:
            break
        for table in (shared, shared.T, visible, present):
            table[kept] += table[merged]
            table[merged] = 0
        present[kept] = present[kept] > 0
        seed_of[seed_of == merged] = kept
    return torch.from_numpy(seed_of[:, None] == np.unique(seed_of)).to(masks[0])
