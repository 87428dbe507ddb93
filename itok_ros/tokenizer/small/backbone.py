"""Frozen DINOv2-S patch features."""

import math
from pathlib import Path

import torch
from jaxtyping import Float, Shaped
from torch import Tensor
from torch.nn import functional
from transformers import Dinov2Model
from transformers.utils.logging import disable_progress_bar

from itok_ros.acceleration import fast_dtype
from itok_ros.hub import model_folder

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FEATURES = 384
PATCH = 14
PATCHES = 336
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def download() -> Path:
    return model_folder(REPOSITORY, ["config.json", "model.safetensors"], REVISION)


def size_with_area(width: int, height: int, area: int) -> tuple[int, int]:
    scale = math.sqrt(area / (width * height))
    return max(1, round(width * scale)), max(1, round(height * scale))


class Backbone:
    def __init__(self, device: torch.device) -> None:
        disable_progress_bar()
        self._dtype = fast_dtype(device)
        self._model = Dinov2Model.from_pretrained(download()).to(device).eval()
        self._mean, self._deviation = torch.tensor([MEAN, DEVIATION], device=device) * 255

    @torch.no_grad()
    def __call__(
        self, colors: Shaped[Tensor, "view height width 3"]
    ) -> Float[Tensor, "view rows columns feature"]:
        """From RGB that runs from 0 to 255."""
        columns, rows = size_with_area(colors.shape[2], colors.shape[1], PATCHES)
        images = ((colors - self._mean) / self._deviation).movedim(3, 1)
        size = rows * PATCH, columns * PATCH
        images = functional.interpolate(images, size, mode="bilinear", antialias=True)
        with torch.autocast("cuda", self._dtype, enabled=self._dtype != torch.float32):
            tokens = self._model(images).last_hidden_state
        return tokens[:, 1:].float().unflatten(1, (rows, columns))
