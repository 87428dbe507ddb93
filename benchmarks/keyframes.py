"""Seconds a keyframe, stage by stage, and peak memory, beside the per-frame SAM pipeline."""

import argparse
import resource
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import torch

from benchmarks.support.machine import describe
from itok_ros import pipeline as pipeline_module
from itok_ros.pipeline import Pipeline
from itok_ros.sample import write_sample
from itok_ros.sensors.frame import Frame
from itok_ros.sensors.recording import open_recording
from itok_ros.settings import Settings

SAM = "facebook/sam2.1-hiera-tiny"


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()

    def watch(self, owner: object, name: str, stage: str) -> None:
        function: Callable[..., Any] = getattr(owner, name)

        def timed(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments)
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            self.seconds[stage] += time.perf_counter() - start
            return result

        setattr(owner, name, timed)


def sam_seconds(frame: Frame) -> float:
    """Segmentation alone, on a 12x12 grid of prompts, without embedding any crop."""
    from PIL import Image
    from transformers import pipeline

    segment, image = pipeline("mask-generation", SAM), Image.fromarray(frame.color)
    segment(image, points_per_crop=2)
    start = time.perf_counter()
    segment(image, points_per_crop=12)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", type=Path, nargs="?", help="default: the demo's sample")
    parser.add_argument("--keyframes", type=int, default=22)
    parser.add_argument("--views", type=int, nargs="+", default=[4])
    parser.add_argument("--widths", type=int, nargs="+", default=[640])
    parser.add_argument("--sam", action="store_true", help=f"also time {SAM}")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        recording = open_recording(arguments.input or write_sample(Path(folder)))
        frames = [capture.load() for capture in islice(recording, arguments.keyframes)]
    print(describe())
    pipeline, stopwatch = Pipeline(Settings(up=recording.up or (0, 0, 1))), Stopwatch()
    stopwatch.watch(pipeline._tokenizer, "encode", "anchors")
    stopwatch.watch(pipeline._tokenizer, "tokenize", "groups")
    stopwatch.watch(pipeline.language, "patches", "language")
    stopwatch.watch(pipeline_module, "find_sightings", "sightings")
    stopwatch.watch(pipeline.map, "update", "map")
    totals = []
    for width in arguments.widths:
        for views in arguments.views:
            pipeline.settings = replace(pipeline.settings, views=views)
            sized = [frame.resized(width, width * 3 // 4) for frame in frames]
            pipeline.add(sized[0])
            pipeline.flush()
            pipeline.map.reset()
            stopwatch.seconds.clear()
            start = time.perf_counter()
            for number, frame in enumerate(islice(cycle(sized), arguments.keyframes)):
                pipeline.add(replace(frame, stamp_ns=number * 10**9))
            pipeline.flush()
            totals.append((time.perf_counter() - start) / arguments.keyframes)
            stages = {name: s / arguments.keyframes for name, s in stopwatch.seconds.items()}
            parts = ", ".join(f"{name} {seconds:.3f}" for name, seconds in stages.items())
            print(
                f"{width}x{width * 3 // 4}, {views} views: {totals[-1]:.3f} s a keyframe ({parts})"
            )
    pipeline.query("a chair")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
    if arguments.sam:
        baseline = sam_seconds(frames[0].resized(640, 480))
        print(f"SAM: {baseline:.1f} s a frame, {baseline / totals[0]:.1f} times the first row")


if __name__ == "__main__":
    main()
