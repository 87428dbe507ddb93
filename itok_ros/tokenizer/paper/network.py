"""The tokenizer proper: context tokens, anchors, groups, their assignment, and Gaussians."""

import math
from dataclasses import dataclass

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional

from itok_ros.scene.gaussians import Gaussians
from itok_ros.tokenizer.assignment import assign, cosine_logits
from itok_ros.tokenizer.attention import Bias, DecoderLayer, Route, Tokens
from itok_ros.tokenizer.paper.anchors import pick_anchors
from itok_ros.tokenizer.paper.backbone import Images, Patches, learned
from itok_ros.tokenizer.paper.config import PATCH, NetworkConfig
from itok_ros.tokenizer.paper.gaussian_head import GaussianHead


@dataclass(frozen=True, eq=False)
class Prediction:
    """In the first view's camera frame and the model's own scale. Each anchor appears once."""

    points: Float[Tensor, "view height width 3"]
    patches: Int[Tensor, "anchor"]
    copies: Int[Tensor, "anchor"]
    """How many of the model's anchors this one stands for."""
    anchors: Float[Tensor, "anchor 3"]
    assignment: Float[Tensor, "anchor group+1"]
    gaussians: Gaussians
    routes: list[Route]
    """How anchors attended to patches in each layer, which lifting follows."""

    @property
    def masses(self) -> Float[Tensor, "group"]:
        """The paper's score of each group, copies included."""
        return self.copies.float() @ self.assignment[:, :-1] / self.copies.sum()

    @property
    def every_copy(self) -> Int[Tensor, "copy"]:
        """Anchor indices with their repeats, as the paper renders them."""
        return torch.repeat_interleave(self.copies)


def copies_bias(copies: Int[Tensor, "anchor"]) -> Bias:
    """A key whose logit is raised by ln m draws as much attention as m copies of it."""
    return copies.float().log()[None, None]


class Decoder(nn.Module):
    def __init__(self, config: NetworkConfig, depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            DecoderLayer(config.embed_dim, config.num_heads, config.mlp_ratio) for _ in range(depth)
        )

    def forward(self, tokens: Tokens, memory: Tokens, **options: object) -> Tokens:
        for layer in self.layers:
            tokens = layer(tokens, memory, **options)
        return tokens


class Network(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        width, groups = config.embed_dim, config.num_instance_queries

        def linear(inputs: int) -> nn.Module:
            return nn.Sequential(nn.Linear(inputs, width), nn.LayerNorm(width))

        def mlp(inputs: int) -> nn.Module:
            return nn.Sequential(
                nn.Linear(inputs, width), nn.GELU(), nn.Linear(width, width), nn.LayerNorm(width)
            )

        self.backbone_proj = linear(config.backbone_feature_dim)
        self.dino_proj = linear(config.dino_feature_dim)
        self.appearance_proj = linear(3 * PATCH**2)
        self.xyz_patch_proj = mlp(3 * PATCH**2)
        self.anchor_xyz_proj = mlp(3)
        self.encoder = Decoder(config, config.num_encoder_layers)
        self.instance_query = learned(1, groups, width, deviation=width**-0.5)
        self.instance_query_pos = learned(1, groups, width, deviation=width**-0.5)
        self.instance_encoder = Decoder(config, config.num_instance_layers)
        self.anchor_assign_proj = nn.Linear(width, config.assignment_dim)
        self.query_assign_proj = nn.Linear(width, config.assignment_dim)
        self.logit_scale = nn.Parameter(torch.tensor(math.log(1 / 0.07)))
        self.projector = GaussianHead(config)

    def forward(
        self,
        images: Images,
        features: Patches,
        shared_features: Patches,
        points: Float[Tensor, "view height width 3"],
    ) -> Prediction:
        context = (
            self.backbone_proj(shared_features)
            + self.dino_proj(features)
            + self.appearance_proj(_flat_patches(images))
            + self.xyz_patch_proj(_flat_patches(points.movedim(-1, 1)))
        ).flatten(0, 1)
        candidates = points[:, PATCH // 2 :: PATCH, PATCH // 2 :: PATCH].flatten(0, 2)
        patches, copies = pick_anchors(candidates.detach(), self.config.num_anchor_points)
        bias = copies_bias(copies)
        routes: list[Route] = []
        tokens = context[patches] + self.anchor_xyz_proj(candidates[patches])
        tokens = self.encoder(tokens, context, self_bias=bias, routes=routes)
        groups = self.decode_groups(self.instance_encoder, tokens, bias)
        logits = cosine_logits(
            self.anchor_assign_proj(tokens), self.query_assign_proj(groups), self.logit_scale
        )
        anchors, gaussians = self.projector(tokens, candidates[patches])
        return Prediction(points, patches, copies, anchors, assign(logits), gaussians, routes)

    def decode_groups(self, decoder: Decoder, anchor_tokens: Tokens, bias: Bias) -> Tokens:
        queries, code = self.instance_query[0], self.instance_query_pos[0]
        return decoder(queries, anchor_tokens, code=code, cross_bias=bias)


def _flat_patches(maps: Images) -> Patches:
    return functional.unfold(maps, PATCH, stride=PATCH).transpose(1, 2)
