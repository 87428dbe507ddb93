"""Tracks scene folders without their poses, and compares the result with those poses."""

import argparse
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from scipy.spatial.transform import Rotation

from benchmarks.support.machine import describe
from itok_ros.cli.outputs import write_json
from itok_ros.depth.estimator import DepthEstimator
from itok_ros.sensors.recording import open_recording
from itok_ros.tokenizer.load import model_root
from itok_ros.tracking.mono.views import Guess
from itok_ros.tracking.recording import TrackedRecording


def measure(scene: Path, out: Path | None, guess: Guess | None) -> str:
    recording = open_recording(scene)
    start = time.process_time()
    truth = {frame.name: frame.world_from_camera for frame in (c.load() for c in recording)}
    reading = time.process_time() - start
    tracked = TrackedRecording(recording, guess=guess)
    milliseconds = 1000 * (time.process_time() - start - 2 * reading) / len(truth)
    poses = {frame.name: frame.world_from_camera for frame in (c.load() for c in tracked)}
    ours, true = np.array(list(poses.values())), np.array([truth[name] for name in poses])
    if out:
        write_json(
            out / scene.name / "trajectory.json", dict(zip(poses, ours.tolist(), strict=True))
        )
    turn = Rotation.from_matrix(true[:, :3, :3] @ ours[:, :3, :3].transpose(0, 2, 1)).mean()
    path, true_path = (one[:, :3, 3] - one[:, :3, 3].mean(axis=0) for one in (ours, true))
    scale = np.vdot(turn.apply(path), true_path) / np.vdot(path, path)
    errors = 100 * np.linalg.norm(true_path - turn.apply(path) * (scale if guess else 1), axis=1)
    tilt = np.degrees(np.arccos(min(1, turn.apply(tracked.up) @ (recording.up or tracked.up))))
    print(tracked.summary, file=sys.stderr)
    return (
        f"| {scene.name} | {len(poses)} of {len(truth)} | {np.median(errors):.1f} | "
        f"{errors.max():.1f} | {scale:.2f} | {tilt:.1f} | {milliseconds:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, nargs="+", metavar="SCENE")
    parser.add_argument("--out", type=Path, help="write <scene>/trajectory.json here")
    parser.add_argument("--no-depth", action="store_true", help="track from colour alone")
    parser.add_argument("--model", default="small", help="whose depth guess that uses")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    guess = None
    if arguments.no_depth:
        guess = DepthEstimator(model_root(arguments.model), torch.device("cpu")).guess
    print(describe())
    print("| Scene | Frames placed | Median error, cm | Worst | Scale | Up, degrees off | CPU ms |")
    for scene in arguments.scenes:
        print(measure(scene, arguments.out, guess), flush=True)


if __name__ == "__main__":
    main()
