"""From each anchor token to its Gaussians."""

from functools import cache

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from itok_ros.scene.gaussians import Gaussians
from itok_ros.tokenizer.attention import Tokens
from itok_ros.tokenizer.paper.config import NetworkConfig


class GaussianHead(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        width, each = config.embed_dim, config.num_gaussians_per_anchor

        def head(outputs: int) -> nn.Module:
            hidden = nn.Linear(width, width, bias=False)
            return nn.Sequential(hidden, nn.GELU(), nn.Linear(width, outputs, bias=False))

        self.norm = nn.LayerNorm(width)
        self.anchor_coord_head = head(3) if config.base_xyz_scale_mult else None
        self.coord_head = head(each * 3)
        self.geometry_head = head(each * 8)
        self.rgb_head = head(each * (config.sh_degree + 1) ** 2 * 3)

    def forward(
        self, tokens: Tokens, anchors: Float[Tensor, "anchor 3"]
    ) -> tuple[Float[Tensor, "anchor 3"], Gaussians]:
        """The refined anchor positions, and the Gaussians around them."""
        config, tokens = self.config, self.norm(tokens)
        if self.anchor_coord_head:
            anchors = anchors + config.base_xyz_scale_mult * self.anchor_coord_head(tokens)
        offsets = config.xyz_scale_mult * self.coord_head(tokens).unflatten(1, (-1, 3))
        if config.offset_bound > 0:
            offsets = config.offset_bound * offsets.tanh()
        geometry = self.geometry_head(tokens).unflatten(1, (-1, 8))
        scales = (geometry[..., 4:7] + config.scale_bias).exp().clamp(max=config.scale_range[1])
        gains = _band_gains(config.sh_degree, tokens.device)
        return anchors, Gaussians(
            means=anchors[:, None] + offsets,
            rotations_wxyz=functional.normalize(geometry[..., :4], dim=-1, eps=1e-8),
            scales=config.scale_mult * scales,
            opacities=torch.sigmoid(geometry[..., 7] + config.opacity_bias),
            sh=gains * self.rgb_head(tokens).unflatten(1, (-1, len(gains), 3)),
        )


@cache
def _band_gains(degree: int, device: torch.device) -> Float[Tensor, "coefficient 1"]:
    bands = [band for band in range(degree + 1) for _ in range(2 * band + 1)]
    return torch.tensor([[0.1 * 0.25**band if band else 1.0] for band in bands], device=device)
