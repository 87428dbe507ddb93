"""Tracking for recorded input, which can be read to its end before anything is mapped."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from itok_ros.errors import ItokError
from itok_ros.geometry.transforms import Pose, level_axes, rigid
from itok_ros.sensors.frame import Capture, Frame
from itok_ros.settings import Settings, Vector
from itok_ros.tracking.lens import refocused
from itok_ros.tracking.tracker import Tracker


class Trajectory:
    """The poses of a run of frames, by segment and by place in the run."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        self.tracker = Tracker()
        self.segments: defaultdict[int, dict[int, Pose]] = defaultdict(dict)
        self.state = "there is no frame"
        for index, frame in enumerate(frames):
            tracked = self.tracker.track(frame)
            self.state = tracked.state
            if join := tracked.join:
                for earlier, pose in self.segments.pop(join.segment).items():
                    self.segments[tracked.segment][earlier] = join.world_from_segment @ pose
            if tracked.frame.world_from_camera is not None:
                self.segments[tracked.segment][index] = tracked.frame.world_from_camera


class TrackedRecording:
    """The frames of a recording's longest segment, with poses in a level world of their own."""

    world_frame = "tracked"

    def __init__(
        self,
        captures: Iterable[Capture],
        up: Vector = Settings.up,
        progress: Callable[[], object] = lambda: None,
    ) -> None:
        """`captures` is read more than once; `progress` is called for each frame tracked."""
        self._captures, self.up = captures, up
        self._focus: tuple[float, float] | None = None
        trajectory = Trajectory(self._frames(progress))
        self._focus = trajectory.tracker.lens.correction()
        if self._focus:
            trajectory = Trajectory(self._frames(progress))
        segments, counts = trajectory.segments, trajectory.tracker.counts
        if not segments:
            raise ItokError(f"no frame can be tracked; the last one is {trajectory.state}")
        longest = max(segments, key=lambda number: len(segments[number]))
        self.count = len(segments[longest])
        if self.count == 1 < counts["frames"]:
            raise ItokError(
                f"the camera cannot be tracked: no two of the {counts['frames']} frames show "
                "the same place; `itok tokenize` takes unrelated frames"
            )
        found = trajectory.tracker.room_from_segment(longest)
        level = rigid(level_axes(up), np.zeros(3)) @ (np.eye(4) if found is None else found)
        self._poses = {index: level @ pose for index, pose in segments[longest].items()}
        self.summary = (
            f"No poses, so the camera was tracked: {self.count} of {counts['frames']} frames "
            f"placed, {counts['lost']} lost, {counts['tracked'] - self.count} left in shorter "
            f"segments; levelled by {'its first view' if found is None else 'floors and walls'}."
        )
        if self._focus:
            self.summary += (
                " The calibration does not fit the motion: fx is taken as {:.3f} and fy as "
                "{:.3f} times the stated value.".format(*self._focus)
            )

    def __iter__(self) -> Iterator[Capture]:
        for index, capture in enumerate(islice(self._captures, max(self._poses) + 1)):
            if (pose := self._poses.get(index)) is not None:
                load = partial(self._load, capture, pose)
                yield replace(capture, world_from_camera=pose, load=load)

    def _frames(self, progress: Callable[[], object]) -> Iterator[Frame]:
        for capture in self._captures:
            yield refocused(capture.load(), self._focus)
            progress()

    def _load(self, capture: Capture, pose: Pose) -> Frame:
        return replace(refocused(capture.load(), self._focus), world_from_camera=pose)


def linked_batches(frames: Sequence[Frame]) -> list[list[Frame]]:
    """Frames that share a place come together, posed in a z-up world; the rest alone, unposed."""
    batches = {index: [frame] for index, frame in enumerate(frames)}
    for poses in Trajectory(frames).segments.values():
        if len(poses) > 1:
            batches[min(poses)] = [
                replace(batches.pop(index)[0], world_from_camera=poses[index])
                for index in sorted(poses)
            ]
    return [batches[index] for index in sorted(batches)]
