"""The image-anchor decoder: refines one view's anchors, and has each propose its object's mask."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from itok_ros.tokenizer.attention import DecoderLayer
from itok_ros.tokenizer.small.backbone import FEATURES
from itok_ros.tokenizer.small.cells import BORDER_TRAITS, Cells
from itok_ros.tokenizer.small.relations import (
    ANCHOR_INPUTS,
    RELATIONS,
    Up,
    anchor_inputs,
    pair_relations,
)

WIDTH, HEADS, LAYERS = 96, 4, 4
BORDER_WIDTH, PAIR_WIDTH, LOOK_WIDTH = 64, 32, 32
KEYS, KEY_WIDTH = 4, 24


@dataclass(frozen=True, eq=False)
class Anchors:
    tokens: Float[Tensor, "anchor width"]
    relations: Float[Tensor, "relation anchor anchor"]
    connected: Float[Tensor, "anchor anchor"]
    border_logits: Float[Tensor, "layer border"]
    """Whether two cells that touch are on one object, as judged after each layer."""


def mlp(*widths: int) -> nn.Sequential:
    inputs, hidden, outputs = widths
    return nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, outputs))


class BorderLayer(nn.Module):
    """Passes messages between touching cells, and judges whether each border is an object's."""

    def __init__(self) -> None:
        super().__init__()
        self.ends = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * BORDER_WIDTH))
        self.norm = nn.LayerNorm(BORDER_WIDTH)
        self.update = mlp(BORDER_WIDTH, BORDER_WIDTH, BORDER_WIDTH)
        self.judge = nn.Linear(BORDER_WIDTH, 1)
        self.gather = nn.Linear(BORDER_WIDTH, WIDTH)

    def forward(self, tokens: Tensor, borders: Tensor, cells: Cells) -> tuple[Tensor, ...]:
        here, there = cells.borders
        own, other = self.ends(tokens).chunk(2, dim=1)
        ends = own.index_select(0, here) + other.index_select(0, there)
        borders = borders + self.update(self.norm(borders + ends))
        length = cells.border_traits[:, -1:].exp()
        total = length.new_full((len(tokens), 1), 1e-3).index_add(0, here, length)
        heard = torch.zeros_like(own).index_add(0, here, length * borders) / total
        return tokens + self.gather(heard), borders, self.judge(borders)[:, 0]


def connectedness(border_logits: Tensor, cells: Cells) -> Float[Tensor, "anchor anchor"]:
    """Near one for cells joined by any chain of open borders, and near zero across closed ones.

    It is the correlation of a field that diffuses through the borders, which carries a local
    decision across a whole object in one step.
    """
    count = len(cells.area)
    conductance = (border_logits.clamp(-9, 4) + cells.border_traits[:, -1] - 2).exp()
    links = conductance.new_zeros(count, count).index_put(tuple(cells.borders), conductance)
    links = links + links.T
    covariance = torch.linalg.inv(torch.diag(links.sum(dim=1) + 0.05) - links)
    scale = covariance.diagonal().rsqrt()
    return (covariance * scale * scale[:, None]).clamp(0, 1)


class AnchorDecoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.look = nn.Sequential(nn.LayerNorm(FEATURES), nn.Linear(FEATURES, LOOK_WIDTH))
        self.context = mlp(LOOK_WIDTH + 3, WIDTH, WIDTH)
        self.anchor = mlp(LOOK_WIDTH + ANCHOR_INPUTS, 2 * WIDTH, WIDTH)
        self.border = mlp(BORDER_TRAITS + RELATIONS, 2 * BORDER_WIDTH, BORDER_WIDTH)
        self.relate = nn.Linear(RELATIONS, 12)
        self.to_bias = nn.Linear(12, HEADS)
        self.border_layers = nn.ModuleList(BorderLayer() for _ in range(LAYERS + 1))
        self.layers = nn.ModuleList(DecoderLayer(WIDTH, HEADS, 2) for _ in range(LAYERS))
        self.reach_gain = nn.Parameter(torch.linspace(0, 1.5, HEADS)[:, None, None])
        self.norm = nn.LayerNorm(WIDTH)
        self.to_keys = nn.Linear(WIDTH, KEYS * KEY_WIDTH)
        self.to_ends = nn.Linear(WIDTH, 2 * PAIR_WIDTH)
        self.pair_in = nn.Linear(RELATIONS + KEYS + 3, PAIR_WIDTH)
        self.pair_out = nn.Linear(PAIR_WIDTH, 1)

    def forward(self, cells: Cells, up: Up, look_gain: float = 1.0) -> Anchors:
        """Training lowers `look_gain`, so that the model does not lean on how simulation looks."""
        relations = pair_relations(cells, up)
        bias = _per_pair(self.to_bias, _per_pair(self.relate, relations).relu())
        looks = look_gain * self.look(torch.cat([cells.features, cells.context_features]))
        anchor_looks, context_looks = looks.split([len(cells.area), len(cells.context_points)])
        context = self.context(torch.cat([context_looks, cells.context_points.asinh()], dim=1))
        tokens = self.anchor(torch.cat([anchor_looks, anchor_inputs(cells, up)], dim=1))
        here, there = cells.borders
        borders = self.border(torch.cat([cells.border_traits, relations[:, here, there].T], dim=1))
        nearby = -6 * (torch.cdist(cells.points, cells.context_points) / cells.points[:, 2:])[None]

        tokens, borders, logits = self.border_layers[0](tokens, borders, cells)
        border_logits = [logits]
        for number, layer in enumerate(self.layers, start=1):
            tokens = layer(tokens, context, cross_bias=nearby, self_bias=bias)
            tokens, borders, logits = self.border_layers[number](tokens, borders, cells)
            border_logits.append(logits)
            if number == LAYERS // 2:
                bias = bias + self.reach_gain * (connectedness(logits, cells) + 0.01).log()
        connected = connectedness(logits, cells)
        return Anchors(self.norm(tokens), relations, connected, torch.stack(border_logits))

    def propose(
        self, anchors: Anchors, rows: Tensor | slice = slice(None)
    ) -> Float[Tensor, "row anchor"]:
        """For each anchor of `rows`, the logit that each anchor is on the same object."""
        keys = self.to_keys(anchors.tokens).unflatten(1, (KEYS, KEY_WIDTH)).transpose(0, 1)
        keys = functional.normalize(keys, dim=2)
        alike, connected = keys[:, rows] @ keys.mT, anchors.connected[rows]
        chained = torch.stack([2 * connected, (connected + 0.003).log(), (1.01 - connected).log()])
        own, other = self.to_ends(anchors.tokens).T.chunk(2)
        pairs = torch.cat([anchors.relations[:, rows], 3 * alike, chained])
        hidden = _per_pair(self.pair_in, pairs) + own[:, rows, None] + other[:, None]
        return _per_pair(self.pair_out, hidden.relu())[0] + 4 * (alike[0] + connected) - 5


def _per_pair(layer: nn.Linear, pairs: Float[Tensor, "channel row anchor"]) -> Tensor:
    # Channels come first, so that attention takes the result without a transposing copy.
    return layer.bias[:, None].addmm(layer.weight, pairs.flatten(1)).unflatten(1, pairs.shape[1:])
