"""Build an object map from a recording, as the node would."""

import argparse
from pathlib import Path

from itok_ros.cli.inputs import add_input_arguments, open_input
from itok_ros.cli.models import add_pipeline_arguments, settings_from
from itok_ros.errors import ItokError
from itok_ros.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_pipeline_arguments(parser)
    for name, unit, text in (
        ("keyframe_distance", "METRES", "of travel that make a new view"),
        ("keyframe_angle", "DEGREES", "of turning that make a new view"),
        ("max_range", "METRES", "past which depth stays out of the map"),
    ):
        text += f" (default: {getattr(Settings, name)})"
        parser.add_argument(f"--{name.replace('_', '-')}", type=float, metavar=unit, help=text)


def run(arguments: argparse.Namespace) -> None:
    import numpy as np
    from tqdm import tqdm

    from itok_ros.cli.outputs import ContactSheet, write_depth, write_image, write_json
    from itok_ros.pictures import overlay

    recording, out = open_input(arguments), arguments.out
    settings = settings_from(arguments, recording.up)
    out.mkdir(parents=True, exist_ok=True)

    from itok_ros.mapping.object_map import ObjectMap
    from itok_ros.mapping.report import plan, record
    from itok_ros.mapping.storage import FILE_NAME, save_map
    from itok_ros.pipeline import Pipeline

    pipeline = Pipeline(settings, ObjectMap(world_frame=recording.world_frame))
    sheet, trajectory = ContactSheet(), {}
    for result in pipeline.run(tqdm(recording, total=recording.count, unit="frame")):
        for view in result.scene.views[-result.new_views :]:
            trajectory[view.frame.name] = np.asarray(view.frame.world_from_camera).tolist()
            sheet.add(overlay(view.frame.color, result.object_ids(view)))
            if arguments.save_depth:
                write_depth(out, view.frame)
    if not trajectory:
        raise ItokError(f"no frame of {arguments.input} was usable")
    objects = pipeline.map.objects()
    save_map(pipeline.map, out / FILE_NAME)
    write_json(out / "objects.json", {"objects": [record(known) for known in objects]})
    write_json(out / "trajectory.json", trajectory)
    write_image(out / "map.png", plan(objects, np.array(list(trajectory.values()))[:, :3, 3]))
    write_image(out / "masks.jpg", sheet.picture())
    print(f"{len(objects)} objects from {len(trajectory)} keyframes; look at {out / 'map.png'}")
