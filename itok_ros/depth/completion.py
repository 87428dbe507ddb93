"""Gives a frame the depth that the small model needs, and says when that is only a guess."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from itok_ros.depth.estimator import DepthEstimator
from itok_ros.sensors.frame import Depth, Frame
from itok_ros.sensors.parallax import without_parallax
from itok_ros.sensors.status import State
from itok_ros.tracking.lens import with_camera

LEAST_COVER = 0.25


class DepthCompletion:
    """Loads nothing until a frame needs it."""

    def __init__(self, root: Path, device: torch.device, fill_holes: bool) -> None:
        self._root, self._device, self._fill_holes = root, device, fill_holes

    def guess(self, frame: Frame) -> Depth:
        return self._estimator.guess(frame)

    def complete(self, frame: Frame, others: Sequence[Frame]) -> Frame:
        """Measured depth is kept. A frame that has only a guess is not OK in its status."""
        if frame.depth is not None:
            fill = self._fill_holes and not frame.depth.all()
            return replace(frame, depth=self._estimator.estimate(frame, [])) if fill else frame
        if others or frame.landmarks is not None:
            depth = self._estimator.estimate(replace(frame, depth=_sparse(frame)), others)
            if (depth > 0).mean() >= LEAST_COVER:
                return replace(frame, depth=depth, camera=self._estimator.calibrated(frame))
            detail = "too little of the view can be matched to its neighbours"
            frame = replace(frame, status=frame.status.but(State.BLANK, detail))
        if frame.status.state is State.OK:
            frame = without_parallax(frame)
        frame = with_camera(frame)
        return replace(frame, depth=self.guess(frame))

    @cached_property
    def _estimator(self) -> DepthEstimator:
        return DepthEstimator(self._root, self._device)


def _sparse(frame: Frame) -> Depth | None:
    """The tracker's points hold across steps too wide for pictures to be compared."""
    if frame.landmarks is None or frame.camera is None:
        return None
    depth = np.zeros(frame.size[::-1], np.float32)
    pixels = frame.camera.project(frame.landmarks).round().clip(0, np.subtract(frame.size, 1))
    columns, rows = pixels.astype(int).T
    depth[rows, columns] = frame.landmarks[:, 2]
    return depth
