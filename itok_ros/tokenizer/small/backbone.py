"""Frozen DINOv2-S patch features."""

import math
from pathlib import Path

import cv2
import torch
from jaxtyping import Float
from torch import Tensor
from transformers import Dinov2Model
from transformers.utils.logging import disable_progress_bar

from itok_ros.hub import model_folder
from itok_ros.sensors.frame import Color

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
        self._device = device
        self._model = Dinov2Model.from_pretrained(download()).to(device).eval()
        self._mean, self._deviation = torch.tensor([MEAN, DEVIATION], device=device) * 255

    @torch.no_grad()
    def __call__(self, color: Color) -> Float[Tensor, "rows columns feature"]:
        columns, rows = size_with_area(color.shape[1], color.shape[0], PATCHES)
        resized = cv2.resize(color, (columns * PATCH, rows * PATCH), interpolation=cv2.INTER_AREA)
        image = (torch.from_numpy(resized).to(self._device) - self._mean) / self._deviation
        tokens = self._model(image.permute(2, 0, 1)[None]).last_hidden_state
        return tokens[0, 1:].unflatten(0, (rows, columns))
