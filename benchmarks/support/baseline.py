"""The usual per-frame pipeline: SAM's masks, then their crops through our open_clip model."""

import cv2
import numpy as np
import torch
from PIL import Image

from benchmarks.support.timing import seconds
from itok_ros.language.model import SIDE, download, mapped_model
from itok_ros.sensors.frame import Color

SAM = "facebook/sam2.1-hiera-tiny"


@torch.no_grad()
def baseline_seconds(color: Color, device: torch.device) -> tuple[float, float, int]:
    """Segmenting on a 12x12 grid of prompts; embedding the crops in one batch; and their number."""
    from transformers import pipeline

    segment, image = pipeline("mask-generation", SAM, device=device), Image.fromarray(color)
    clip, masks = mapped_model(download()).visual.to(device), []

    def find(side: int) -> None:
        masks[:] = segment(image, points_per_crop=side)["masks"]

    def embed(some: list[torch.Tensor]) -> None:
        boxes = [cv2.boundingRect(mask.byte().cpu().numpy()) for mask in some]
        crops = [cv2.resize(color[y : y + h, x : x + w], (SIDE, SIDE)) for x, y, w, h in boxes]
        clip(torch.tensor(np.array(crops), device=device).permute(0, 3, 1, 2) / 127.5 - 1)

    find(2)
    segmenting = seconds(lambda: find(12))
    embed(masks[:1])
    return segmenting, seconds(lambda: embed(masks)), len(masks)
