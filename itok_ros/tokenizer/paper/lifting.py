"""Learned lifting: dense 2D features of a teacher become an embedding a group and a code an anchor.

The layers route features, and cannot produce them: the teacher is needed at inference too.
"""

from dataclasses import dataclass

from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from itok_ros.errors import ItokError
from itok_ros.scene.token_scene import Meaning
from itok_ros.tokenizer.attention import FeedForward, Route, Tokens, attend, split_heads
from itok_ros.tokenizer.paper.config import PATCH, LiftingConfig, NetworkConfig
from itok_ros.tokenizer.paper.network import Decoder, Network, Prediction, copies_bias

TeacherFeatures = Float[Tensor, "view dim row column"]


@dataclass(frozen=True, eq=False)
class Lifted:
    """An anchor's feature is `embeddings[its group] + its code @ basis + offset`."""

    embeddings: Float[Tensor, "group dim"]
    codes: Float[Tensor, "anchor code"]
    basis: Float[Tensor, "code dim"]
    offset: Float[Tensor, "dim"]

    def meaning(self, model: str) -> Meaning:
        """The offset goes into the embeddings, which leaves every feature as it is."""
        return Meaning(model, self.embeddings + self.offset, self.codes, self.basis)


class InstillLayer(nn.Module):
    def __init__(self, network: NetworkConfig, dim: int) -> None:
        super().__init__()
        self.heads, width = network.num_heads, network.embed_dim
        self.to_v_sem = nn.Linear(dim, width, bias=False)
        self.norm_ffn = nn.LayerNorm(width)
        self.ffn = FeedForward(width, int(width * network.mlp_ratio))

    def forward(self, tokens: Tokens | float, features: Tokens, route: Route) -> Tokens:
        (queries, keys), values = route, split_heads(self.to_v_sem(features), self.heads)
        tokens = tokens + attend(queries.float(), keys.float(), values)
        return tokens + self.ffn(self.norm_ffn(tokens))


class InstillEncoder(nn.Module):
    def __init__(self, network: NetworkConfig, dim: int) -> None:
        super().__init__()
        depth = network.num_encoder_layers
        self.layers = nn.ModuleList(InstillLayer(network, dim) for _ in range(depth))

    def forward(self, features: Tokens, routes: list[Route]) -> Tokens:
        tokens = features.new_zeros(())
        for layer, route in zip(self.layers, routes, strict=True):
            tokens = layer(tokens, features, route)
        return tokens


class Lifting(nn.Module):
    def __init__(self, network: NetworkConfig, config: LiftingConfig) -> None:
        super().__init__()
        self.config = config
        width, dim = network.embed_dim, config.semantic_dim

        def head(outputs: int) -> nn.Module:
            return nn.Sequential(nn.LayerNorm(width), nn.Linear(width, outputs, bias=False))

        self.instill_encoder = InstillEncoder(network, dim)
        if config.feature_mode != "anchor":
            self.instance_decoder = Decoder(network, network.num_instance_layers)
            self.instance_head = head(dim)
        if config.feature_mode != "group":
            self.anchor_low_head = head(config.anchor_low_dim)
            self.residual_head = nn.Linear(config.anchor_low_dim, dim)
            for parameter in self.residual_head.parameters():
                nn.init.zeros_(parameter)

    def forward(self, network: Network, prediction: Prediction, teacher: TeacherFeatures) -> Lifted:
        """`teacher` covers the images that the network saw, at any resolution."""
        views, height, width, _ = prediction.points.shape
        dim, code_size = self.config.semantic_dim, self.config.anchor_low_dim
        if teacher.ndim != 4 or teacher.shape[:2] != (views, dim):
            raise ItokError(
                f"teacher features must be {views} views x {dim} channels x rows x columns, "
                f"not {tuple(teacher.shape)}"
            )
        if not teacher.isfinite().all():
            raise ItokError("the teacher features are not all finite")
        grid = height // PATCH, width // PATCH
        features = functional.interpolate(teacher.to(prediction.points), grid, mode="bilinear")
        tokens = self.instill_encoder(features.movedim(1, -1).flatten(0, 2), prediction.routes)
        if self.config.feature_mode == "anchor":
            embeddings = tokens.new_zeros(network.config.num_instance_queries, dim)
        else:
            bias = copies_bias(prediction.copies)
            groups = network.decode_groups(self.instance_decoder, tokens, bias)
            embeddings = self.instance_head(groups)
        if self.config.feature_mode == "group":
            zeros = tokens.new_zeros
            return Lifted(
                embeddings, zeros(len(tokens), code_size), zeros(code_size, dim), zeros(dim)
            )
        residual = self.residual_head
        return Lifted(embeddings, self.anchor_low_head(tokens), residual.weight.T, residual.bias)
