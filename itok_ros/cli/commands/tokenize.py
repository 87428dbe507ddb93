"""Run the tokenizer alone on consecutive batches of frames: masks and Gaussians."""

import argparse
from pathlib import Path

from itok_ros.cli.inputs import add_input_arguments, open_input
from itok_ros.cli.models import add_pipeline_arguments, settings_from
from itok_ros.errors import ItokError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_pipeline_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    from itertools import islice

    from tqdm import tqdm

    from itok_ros.cli.outputs import ContactSheet, write_depth, write_image
    from itok_ros.pictures import overlay

    recording, out = open_input(arguments), arguments.out
    settings = settings_from(arguments, recording.up)

    from itok_ros.pipeline import Pipeline
    from itok_ros.scene.ply import write_ply
    from itok_ros.scene.storage import save_scene

    pipeline, sheet, count = Pipeline(settings), ContactSheet(), 0
    frames = (capture.load() for capture in tqdm(recording, total=recording.count, unit="frame"))
    while batch := list(islice(frames, settings.views)):
        scene = pipeline.tokenize(batch)
        write_ply(scene.gaussians, out / f"{batch[0].name}.ply")
        save_scene(scene, out / f"{batch[0].name}.scene")
        for view in scene.views:
            write_image(out / "masks" / f"{view.frame.name}.png", view.frame.to_source(view.ids))
            sheet.add(overlay(view.frame.color, view.ids))
            if arguments.save_depth:
                write_depth(out, view.frame)
        count += len(batch)
    if not count:
        raise ItokError(f"{arguments.input} gave no frame")
    write_image(out / "masks.jpg", sheet.picture())
    print(f"{count} frames tokenized into {out}; look at {out / 'masks.jpg'}")
