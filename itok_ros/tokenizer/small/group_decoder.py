"""The anchor-group decoder: refines the seeds against the anchors of all views."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from itok_ros.tokenizer.assignment import assign, cosine_logits
from itok_ros.tokenizer.attention import DecoderLayer
from itok_ros.tokenizer.small.anchor_decoder import mlp
from itok_ros.tokenizer.small.seeds import Seeds
from itok_ros.tokenizer.small.shape import Shape

NEVER = -1e4


class GroupDecoder(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        width = shape.width
        self.start = mlp(width + 4, width, width)
        self.layers = nn.ModuleList(DecoderLayer(width, shape.heads, 2) for _ in range(2))
        self.anchor_key = nn.Linear(width, 32)
        self.group_key = nn.Linear(width, 32)
        self.standing = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2))
        self.log_scale = nn.Parameter(torch.zeros(()))
        self.correct = mlp(9, 24, 1)
        for parameter in self.correct[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(
        self, tokens: Tensor, points: Float[Tensor, "anchor 3"], weights: Tensor, seeds: Seeds
    ) -> Float[Tensor, "anchor group+1"]:
        masks, carried = seeds.masks, seeds.carried
        padding = NEVER * (masks.sum(dim=0) == 0)
        claims = (masks.square() * weights[:, None]).T + 1e-8
        mass = claims.sum(dim=1, keepdim=True)
        members = claims / mass
        distance = torch.cdist(members @ points, points)
        radius = (members * distance).sum(dim=1, keepdim=True) + 0.02
        certainty, backing = ((members * of.T).sum(dim=1, keepdim=True) for of in (masks, carried))
        summary = [members @ tokens, mass.log() / 2 - 2, radius.log() + 2, certainty, backing]
        groups = self.start(torch.cat(summary, dim=1))

        claimed = masks.sum(dim=1, keepdim=True)
        attention = (masks + carried + 1e-4).log().T[None]
        rivalry = (members @ (masks + carried) + 1e-3).log()[None] + padding
        for layer in self.layers:
            groups = layer(groups, tokens, cross_bias=attention, self_bias=rivalry)

        prior = masks.logit(eps=1e-3)
        evidence = [
            prior / 3,
            carried.logit(eps=1e-2) / 3,
            masks - masks.max(dim=1, keepdim=True).values,
            seeds.witnesses[:, None].clamp(max=2),
            claimed.clamp(max=2),
            (distance / radius + 0.3).log().T,
            cosine_logits(self.anchor_key(tokens), self.group_key(groups), self.log_scale),
            *self.standing(groups).T,
        ]
        correction = self.correct(torch.stack(torch.broadcast_tensors(*evidence), dim=-1))
        return assign(1.5 * prior + 1 + 3 * correction[..., 0] + padding)
