"""The small model, from frames to a token scene."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from itok_ros.errors import ItokError
from itok_ros.scene.edit import compact
from itok_ros.scene.gaussians import Gaussians
from itok_ros.scene.token_scene import TokenScene, View
from itok_ros.sensors.frame import Frame, Ids, resize_nearest
from itok_ros.settings import Vector
from itok_ros.tokenizer.small.backbone import Backbone
from itok_ros.tokenizer.small.cells import make_cells, working_frame
from itok_ros.tokenizer.small.network import DecodedView, SmallNetwork
from itok_ros.tokenizer.small.surface import surface_gaussians


@dataclass(frozen=True, eq=False)
class EncodedFrame:
    frame: Frame
    posed: bool
    view: DecodedView
    gaussians: Gaussians


class SmallTokenizer:
    def __init__(self, root: Path, device: torch.device, up: Vector) -> None:
        self._network = SmallNetwork.load(root).to(device).eval()
        self._backbone = Backbone(device)
        self._device, self._up = device, np.array(up)

    @torch.no_grad()
    def encode(self, frame: Frame) -> EncodedFrame:
        if frame.depth is None or frame.camera is None:
            missing = "depth" if frame.depth is None else "intrinsics"
            raise ItokError(
                f"frame {frame.name} has no {missing}, which the small model needs; "
                "the paper model works from colour alone"
            )
        posed = frame.world_from_camera is not None
        pose = np.eye(4) if frame.world_from_camera is None else frame.world_from_camera
        working = working_frame(frame)
        cells = make_cells(working, self._backbone(working.color))
        anchors = self._network.anchors(cells, self._tensor(posed * self._up @ pose[:3, :3]))
        gaussians = surface_gaussians(cells, self._tensor(working.color), self._tensor(pose))
        view = self._network.decoded(cells, anchors)
        return EncodedFrame(replace(frame, world_from_camera=pose), posed, view, gaussians)

    @torch.no_grad()
    def tokenize(self, batch: Sequence[EncodedFrame]) -> TokenScene:
        if len(batch) > 1 and not all(encoded.posed for encoded in batch):
            raise ItokError(
                "the small model needs camera poses to join several views; "
                "without them, set views to 1 or use the paper model"
            )
        poses = np.array([encoded.frame.world_from_camera for encoded in batch])
        poses[:, :3, 3] -= poses[0, :3, 3].copy()  # float32 is coarse far from the origin
        assignment = self._network.group([encoded.view for encoded in batch], self._tensor(poses))
        assignment = assignment.cpu()
        ids = ((assignment.argmax(dim=1) + 1) % assignment.shape[1]).numpy().astype(np.uint16)
        ends = np.cumsum([len(encoded.view.tokens) for encoded in batch])
        views = tuple(map(_view, batch, np.split(ids, ends[:-1])))
        gaussians = Gaussians.concatenate([encoded.gaussians for encoded in batch]).apply(
            Tensor.cpu
        )
        return compact(TokenScene(gaussians.means.mean(dim=1), assignment, gaussians, views))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array, device=self._device).float()


def _view(encoded: EncodedFrame, anchor_ids: np.ndarray) -> View:
    ids: Ids = anchor_ids[encoded.view.cells.owner.cpu().numpy()]
    # Between two ids, the median is a majority vote: it removes specks and stair-steps.
    smooth = cv2.medianBlur(resize_nearest(cv2.medianBlur(ids, 3), encoded.frame.size), 3)
    return View(encoded.frame, smooth)
