"""Gives a frame the depth that the small model needs, and says when that is only a guess."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import torch

from itok_ros.depth.estimator import DepthEstimator
from itok_ros.errors import ItokError
from itok_ros.sensors.frame import Depth, Frame
from itok_ros.sensors.parallax import without_parallax
from itok_ros.sensors.status import State
from itok_ros.tracking.lens import with_camera

LEAST_COVER = 0.25


class DepthCompletion:
    """Loads nothing until a frame needs it."""

    def __init__(self, root: Path, device: torch.device) -> None:
        self._root, self._device = root, device

    def guess(self, frame: Frame) -> Depth:
        return self._estimator.guess(frame)

    def complete(self, frame: Frame, others: Sequence[Frame]) -> Frame:
        """Measured depth is kept. A frame that has only a guess is not OK in its status."""
        posed = frame.world_from_camera is not None
        if frame.depth is not None and not (posed and others):
            return frame
        if posed and frame.camera is None:
            raise ItokError(f"frame {frame.name} has a pose, but no intrinsics to find depth with")
        if posed and others:
            depth = self._estimator.estimate(frame, others)
            if frame.depth is not None:
                return replace(frame, depth=depth)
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
