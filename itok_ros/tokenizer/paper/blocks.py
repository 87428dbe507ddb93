"""The transformer block of the backbone, and its two-dimensional rotary embedding."""

from functools import cache

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

LEADING_TOKENS = 5
"""One class or camera token and four registers come before the patches."""

Sequences = Float[Tensor, "batch token width"]
Rotary = Float[Tensor, "2 token 1 2 2 quarter"]
"""Cosines and signed sines: for a head's row and column half, and both members of each pair."""


@cache
def rotary_table(rows: int, columns: int, head_size: int, device: torch.device) -> Rotary:
    """For one view: the leading tokens, the patches, then the intrinsics token."""
    patches = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)) + 1
    positions = torch.cat([torch.zeros(LEADING_TOKENS, 2), patches, torch.tensor([[rows + 1, 1]])])
    angles = positions[:, None, :, None] * frequencies(head_size // 4)
    angles = torch.stack([-angles, angles], dim=-2)
    return torch.stack([angles.cos(), angles.sin()]).to(device)


def frequencies(count: int) -> Float[Tensor, "count"]:
    return 100.0 ** -(torch.arange(count) / count)


def _rotate(heads: Tensor, rotary: Rotary) -> Tensor:
    pairs, (cos, sin) = heads.unflatten(-1, (2, 2, -1)), rotary
    return torch.addcmul(pairs * cos, pairs.flip(-2), sin).flatten(-3)


class SelfAttention(nn.Module):
    def __init__(self, width: int, head_size: int, normalised: bool) -> None:
        super().__init__()
        self.head_size = head_size
        self.qkv = nn.Linear(width, 3 * width)
        self.q_norm = nn.LayerNorm(head_size) if normalised else nn.Identity()
        self.k_norm = nn.LayerNorm(head_size) if normalised else nn.Identity()
        self.proj = nn.Linear(width, width)

    def forward(self, tokens: Sequences, rotary: Rotary | None) -> Sequences:
        projected = self.qkv(tokens).unflatten(-1, (3, -1, self.head_size))
        queries, keys, values = projected.unbind(2)
        queries, keys = self.q_norm(queries), self.k_norm(keys)
        if rotary is not None:
            queries, keys = _rotate(queries, rotary), _rotate(keys, rotary)
        by_head = (part.transpose(1, 2) for part in (queries, keys, values))
        mixed = functional.scaled_dot_product_attention(*by_head)
        return self.proj(mixed.transpose(1, 2).flatten(2))


class Mlp(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.fc1 = nn.Linear(width, hidden)
        self.fc2 = nn.Linear(hidden, width)

    def forward(self, tokens: Sequences) -> Sequences:
        return self.fc2(functional.gelu(self.fc1(tokens)))


class LayerScale(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gamma = nn.Parameter(torch.full((width,), 0.01))

    def forward(self, tokens: Sequences) -> Sequences:
        return tokens * self.gamma


class Block(nn.Module):
    def __init__(self, width: int, head_size: int, hidden: int, in_trunk: bool) -> None:
        super().__init__()
        epsilon = 1e-5 if in_trunk else 1e-6
        self.norm1 = nn.LayerNorm(width, epsilon)
        self.attn = SelfAttention(width, head_size, normalised=in_trunk)
        self.ls1: nn.Module = LayerScale(width)
        self.norm2 = nn.LayerNorm(width, epsilon)
        self.mlp = Mlp(width, hidden)
        self.ls2: nn.Module = LayerScale(width)

    def forward(self, tokens: Sequences, rotary: Rotary | None = None) -> Sequences:
        tokens = tokens + self.ls1(self.attn(self.norm1(tokens), rotary))
        return tokens + self.ls2(self.mlp(self.norm2(tokens)))

    @torch.no_grad()
    def fold(self) -> None:
        """Moves the layer scales into the layers before them."""
        for linear, scale in (self.attn.proj, self.ls1), (self.mlp.fc2, self.ls2):
            linear.weight.copy_(scale(linear.weight.T).T)
            linear.bias.copy_(scale(linear.bias))
        self.ls1 = self.ls2 = nn.Identity()
