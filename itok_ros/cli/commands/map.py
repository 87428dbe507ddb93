"""Build an object map from a recording, as the node would."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from itok_ros.cli.inputs import add_input_arguments, open_input
from itok_ros.cli.models import add_pipeline_arguments, settings_from
from itok_ros.errors import ItokError
from itok_ros.settings import Settings

if TYPE_CHECKING:
    from itok_ros.sensors.recording import Recording


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_input_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--bag", action="store_true", help="also write the results as a ROS 2 bag, DIR/results"
    )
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
    settings_from(arguments, recording.up)  # A bad option is refused before the slow steps.
    out.mkdir(parents=True, exist_ok=True)
    recording = _with_poses(recording, arguments)
    settings = settings_from(arguments, recording.up)

    from itok_ros.mapping.object_map import ObjectMap
    from itok_ros.mapping.objects import Event
    from itok_ros.mapping.report import plan, record
    from itok_ros.mapping.storage import FILE_NAME, save_map
    from itok_ros.pipeline import Pipeline

    pipeline = Pipeline(settings, ObjectMap(world_frame=recording.world_frame))
    sheet, trajectory, keyframes, events = ContactSheet(), {}, [], list[Event]()
    with tqdm(recording, total=recording.count, desc="mapping", unit="frame") as captures:
        for result in pipeline.run(captures):
            events += result.events
            for view in result.scene.views[-result.new_views :]:
                pose = np.asarray(view.frame.world_from_camera)
                trajectory[view.frame.name] = pose.tolist()
                keyframes.append((view.frame.stamp_ns, pose))
                sheet.add(overlay(view.frame.color, result.object_ids(view)))
                if arguments.save_depth:
                    write_depth(out, view.frame)
    if not trajectory:
        raise ItokError(
            f"no frame of {arguments.input} was usable: all are blank, or have no valid depth"
        )
    if not (objects := pipeline.map.objects()):
        raise ItokError(
            f"no object was found within {settings.max_range:g} m in the {len(trajectory)} "
            f"keyframes of {arguments.input}; check the depth, --depth-scale and --max-range"
        )
    save_map(pipeline.map, out / FILE_NAME)
    write_json(out / "objects.json", {"objects": [record(known) for known in objects]})
    write_json(out / "trajectory.json", trajectory)
    write_image(out / "map.png", plan(objects, np.array(list(trajectory.values()))[:, :3, 3]))
    write_image(out / "masks.jpg", sheet.picture())
    if arguments.bag:
        from itok_ros.cli.result_bag import write_result_bag

        write_result_bag(
            out / "results", recording.world_frame or "map", objects, events, keyframes
        )
    print(f"{len(objects)} objects from {len(trajectory)} keyframes; look at {out / 'map.png'}")


def _with_poses(recording: "Recording", arguments: argparse.Namespace) -> "Recording":
    """A recording has poses for all of its frames, or for none."""
    from tqdm import tqdm

    first = next(iter(recording), None)
    if first is None or first.world_from_camera is not None:
        return recording
    if first.load().depth is None:
        raise ItokError(
            f"{arguments.input} has no depth and no poses, so nothing can be placed in a map; "
            "`itok tokenize --model paper` works from colour alone"
        )

    from itok_ros.tracking.recording import TrackedRecording

    with tqdm(total=recording.count, desc="tracking", unit="frame") as bar:
        tracked = TrackedRecording(recording, settings_from(arguments, None).up, bar.update)
    print(tracked.summary, file=sys.stderr)
    return tracked
