"""Map objects as a token scene, so that they can be edited, rendered and exported like a batch."""

from collections.abc import Sequence

import numpy as np
import torch

from itok_ros.mapping.objects import MapObject
from itok_ros.scene.gaussians import SH_DC, Gaussians
from itok_ros.scene.token_scene import TokenScene


def as_token_scene(objects: Sequence[MapObject]) -> TokenScene:
    """Each object is one group and one anchor, padded with clear Gaussians to a common count."""
    shape = len(objects), max((len(known.points) for known in objects), default=1)
    means, colors, opacities = torch.zeros(*shape, 3), torch.zeros(*shape, 3), torch.zeros(shape)
    for row, known in enumerate(objects):
        means[row] = torch.tensor(np.resize(known.points, (shape[1], 3)))
        colors[row, : len(known.points)] = torch.tensor(known.colors) / 255
        opacities[row, : len(known.points)] = 0.95
    radii = 0.55 * torch.tensor([known.surface.spacing for known in objects])
    gaussians = Gaussians(
        means=means,
        rotations_wxyz=torch.tensor([1.0, 0, 0, 0]).repeat(*shape, 1),
        scales=radii[:, None, None].repeat(1, shape[1], 3),
        opacities=opacities,
        sh=((colors - 0.5) / SH_DC)[:, :, None],
    )
    return TokenScene(means.mean(dim=1), torch.eye(len(objects), len(objects) + 1), gaussians, ())
