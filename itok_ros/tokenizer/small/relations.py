"""What the decoder is told about each anchor and each pair: quantities that look alike in
simulation and in the world."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from itok_ros.tokenizer.small.cells import TRAITS, Cells

ANCHOR_INPUTS = TRAITS + 13
RELATIONS = 14

Up = Float[Tensor, "3"]
"""Against gravity, in the camera's frame; zero if unknown."""


def anchor_inputs(cells: Cells, up: Up) -> Float[Tensor, "anchor input"]:
    depth, height = cells.points[:, 2], cells.points @ up
    scalars = [
        depth.log(),
        (depth / depth.median()).log(),
        cells.area.log() / 2 - 2,
        (cells.normals * functional.normalize(cells.points, dim=1)).sum(dim=1),
        cells.normals @ up,
        torch.asinh(3 * (height - height.median())),
        up.square().sum().expand_as(depth),
    ]
    colour = 3 * (cells.lab - cells.lab.new_tensor([0.5, 0, 0]))
    return torch.cat([cells.traits, colour, cells.normals, torch.stack(scalars, dim=1)], dim=1)


def pair_relations(cells: Cells, up: Up) -> Float[Tensor, "relation anchor anchor"]:
    points, normals, lab = cells.points, functional.normalize(cells.normals, dim=1), cells.lab
    distance, depth, height = torch.cdist(points, points), points[:, 2], points @ up
    over_plane = normals @ points.T - (normals * points).sum(dim=1, keepdim=True)
    tolerance = 0.003 + 0.003 * depth[:, None] * depth + 0.02 * distance
    off_plane = torch.asinh(over_plane / tolerance) / 2
    rays = points[:, :2] / points[:, 2:]
    features = functional.normalize(cells.features, dim=1)
    distinct = functional.normalize(features - features.mean(dim=0), dim=1)
    relations = [
        (distance + 0.02).log() + 1,
        (torch.cdist(rays, rays) + 0.02).log() + 1.5,
        normals @ normals.T,
        off_plane,
        off_plane.T,
        off_plane.abs() + off_plane.T.abs() - 2,
        (over_plane + over_plane.T) / (distance + 0.01),
        torch.asinh(10 * (lab[:, :1] - lab[:, 0]).abs()) - 1,
        torch.asinh(20 * torch.cdist(lab[:, 1:], lab[:, 1:])) - 1,
        4 * features @ features.T - 2,
        3 * distinct @ distinct.T,
        torch.asinh(10 * (height - height[:, None])) / 2,
        (height - height[:, None]).abs() / (distance + 0.01),
        torch.asinh(8 * (depth.log() - depth.log()[:, None])) / 2,
    ]
    return torch.stack(relations)
