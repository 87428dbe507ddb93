"""Measure a model on simulated rooms that it has not seen, or on labelled data."""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from itok_ros.cli.simulation import add_simulation_arguments, simulated_clips
from itok_ros.errors import ItokError
from itok_ros.settings import Settings

if TYPE_CHECKING:
    from itok_ros.training.data.source import Clip

METRICS = ("ap", "psnr", "ssim", "lpips", "miou", "retrieval")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", default=Settings.model, metavar="small|paper|PATH", help="PATH is a model root")
    add("--data", type=Path, help="scene folders or ScanNet, in place of simulated rooms")
    add("--views", type=int, default=2, help="given to the model, 1 to 8 (default: %(default)s)")
    add("--clips", type=int, default=40, help="at most (default: %(default)s)")
    add(
        "--metrics", nargs="+", choices=METRICS, default=METRICS[:3], help="(default: ap psnr ssim)"
    )
    add("--refine-poses", action="store_true", help="fit target cameras first, as the paper does")
    add("--device", default=Settings.device, help="cpu, cuda ... (default: CUDA if there is one)")
    add("--json", action="store_true", help="print the figures as JSON")
    add_simulation_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm

    try:
        from itok_ros.training.evaluation.sample import clip_length
        from itok_ros.training.evaluation.scores import evaluate
    except ImportError as error:
        raise ItokError(f"evaluation needs the `train` extra: {error}") from error

    settings = Settings(arguments.model, arguments.device, arguments.views)
    if arguments.clips < 1:
        raise ItokError(f"--clips must be positive, not {arguments.clips}")
    clips, count = _clips(arguments, clip_length(settings.views))
    with tqdm(clips, total=count, unit="clip") as shown:
        figures = evaluate(settings, shown, arguments.metrics, arguments.refine_poses)
    if arguments.json:
        print(json.dumps({"clips": count, "views": settings.views, **figures}))
    else:
        print(f"{count} clips, {settings.views} views given")
        print("\n".join(f"{name:<14}{value:7.3f}" for name, value in figures.items()))


def _clips(arguments: argparse.Namespace, length: int) -> tuple[Iterable["Clip"], int]:
    from itok_ros.training.data.recorded import open_source

    if not arguments.data:
        return simulated_clips(arguments, length), arguments.clips
    source = open_source(arguments.data)
    if "ap" in arguments.metrics and not source.labelled:
        raise ItokError(f"AP needs instance masks, which {source.path} lacks; try --metrics psnr")
    loaders = source.stretches(length)[: arguments.clips]
    return (load() for load in loaders), len(loaders)
