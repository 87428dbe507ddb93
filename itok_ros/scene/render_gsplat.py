"""Rasterising on CUDA with gsplat, which is optional: it needs a compiler on first use."""

import torch
from jaxtyping import Float
from torch import Tensor

from itok_ros.errors import ItokError
from itok_ros.scene.gaussians import Gaussians
from itok_ros.scene.render_tiles import Optics


def rasterize_gsplat(
    gaussians: Gaussians, channels: Float[Tensor, "n channel"], optics: Optics
) -> Float[Tensor, "height width channel"]:
    try:
        import gsplat
    except ImportError as error:
        raise ItokError("rendering on CUDA needs `pip install gsplat`; or use the CPU") from error
    camera = optics.camera
    if not len(channels):
        return channels.new_zeros(camera.height, camera.width, channels.shape[1])
    matrix = channels.new_tensor(camera.matrix)
    matrix[:2, 2] += 0.5  # gsplat's pixel centres lie on halves.
    images, _, _ = gsplat.rasterization(
        gaussians.means,
        gaussians.rotations_wxyz,
        gaussians.scales,
        gaussians.opacities,
        channels,
        torch.linalg.inv(optics.pose_like(channels))[None],
        matrix[None],
        camera.width,
        camera.height,
        near_plane=optics.near,
        far_plane=optics.far,
        eps2d=optics.blur,
    )
    return images[0]
