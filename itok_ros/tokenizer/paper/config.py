"""The `config.yaml` beside each released checkpoint. Defaults are the released values."""

from pathlib import Path, PurePosixPath
from typing import Any, Literal, TypeVar

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from itok_ros.errors import ItokError

PATCH = 16


class Section(BaseModel):
    """An unknown key could change what the weights mean, so it is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _without_private_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {key: value for key, value in values.items() if not str(key).startswith("_")}


class BackboneConfig(Section):
    """Its widths and depths are read from the weights."""

    img_size: int = 256
    patch_size: Literal[16] = 16
    embed_dim: int = 1024
    input_hw: tuple[PositiveInt, PositiveInt] = (256, 256)
    freeze: bool = True
    finetuned_weights_path: str = "pretrained/backbones/vggt_intr_scannet_2view.safetensors"

    @field_validator("input_hw")
    @classmethod
    def _whole_patches(cls, size: tuple[int, int]) -> tuple[int, int]:
        if size[0] % PATCH or size[1] % PATCH:
            raise ValueError(f"must be multiples of {PATCH}")
        return size

    @property
    def weights_file(self) -> str:
        """Relative to the model root, for which `pretrained/` stands."""
        path = PurePosixPath(self.finetuned_weights_path.removeprefix("pretrained/"))
        if path.is_absolute() or ".." in path.parts:
            raise ItokError(f"the backbone's weights must lie inside the model root, not at {path}")
        return str(path)


class NetworkConfig(Section):
    patch_size: Literal[16] = 16
    embed_dim: PositiveInt = 1024
    num_heads: PositiveInt = 16
    num_anchor_points: PositiveInt = 1024
    num_encoder_layers: PositiveInt = 6
    num_gaussians_per_anchor: PositiveInt = 32
    sh_degree: int = Field(2, ge=0, le=3)
    offset_bound: float = 0.1
    rendering_resolution: PositiveInt = 256
    use_instance_queries: Literal[True] = True
    num_instance_queries: PositiveInt = 100
    num_instance_layers: PositiveInt = 4
    assignment_dim: PositiveInt = 384
    freeze_non_instance_modules: bool = False
    backbone_feature_dim: PositiveInt = 2048
    dino_feature_dim: PositiveInt = 1024
    mlp_ratio: float = 4.0
    dropout: float = 0.0
    scale_range: tuple[float, float] = (0.0, 0.3)
    scale_bias: float = -4.0
    scale_mult: float = 1.0
    opacity_bias: float = -2.0
    xyz_scale_mult: float = 1.0
    base_xyz_scale_mult: float = 0.1
    near_far: tuple[float, float] = (0.01, 100.0)
    eps2d: float = 0.3


class LiftingConfig(Section):
    recon_model_path: str = "pretrained/instok3d_scannet_2view"
    semantic_dim: PositiveInt = 512
    anchor_low_dim: PositiveInt = 8
    feature_mode: Literal["all", "group", "anchor"] = "all"


Kind = TypeVar("Kind", bound=Section)


def read_section(path: Path, name: str, kind: type[Kind]) -> Kind:
    try:
        return kind.model_validate(yaml.safe_load(path.read_bytes())[name])
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, (name, *first["loc"])))
        raise ItokError(f"{path}: {key}: {first['msg']}") from error
    except (KeyError, TypeError):
        raise ItokError(f"{path} has no `{name}` section") from None
    except (OSError, yaml.YAMLError) as error:
        raise ItokError(f"cannot read {path}: {error}") from error
