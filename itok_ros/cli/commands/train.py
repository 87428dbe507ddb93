"""Train the small model on simulated rooms. Run it again to go on after a stop."""

import argparse
import json
from pathlib import Path

from itok_ros.errors import ItokError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, required=True, help="the run's folder, which becomes a model root")
    add("--steps", type=int, default=6000, help="of one clip each (default: %(default)s)")
    add("--clips", type=int, default=1200, help="of three views each (default: %(default)s)")
    add("--rate", type=float, default=0.004, help="peak learning rate (default: %(default)s)")
    add("--seed", type=int, default=0)
    add("--meshes", type=Path, help="a folder of textured .obj files, in metres and z-up")
    add("--textures", type=Path, help="a folder of pictures of surfaces")
    add("--start", type=Path, help="a model root whose weights to start from")
    add("--device", default="auto")


def run(arguments: argparse.Namespace) -> None:
    from dataclasses import fields

    from tqdm import tqdm

    from itok_ros.cli.outputs import write_image
    from itok_ros.tokenizer.load import choose_device
    from itok_ros.training.curves import loss_curves

    try:
        from itok_ros.training.trainer import Recipe, train
    except ImportError as error:
        raise ItokError(f"training needs the `train` extra and libosmesa6: {error}") from error

    if min(arguments.steps, arguments.clips, arguments.rate) <= 0 or arguments.seed < 0:
        raise ItokError("--steps, --clips and --rate must be positive, and --seed not negative")
    recipe = Recipe(**{field.name: getattr(arguments, field.name) for field in fields(Recipe)})
    log_path, picture = arguments.out / "losses.jsonl", arguments.out / "losses.png"
    with tqdm(total=recipe.steps, unit="step") as bar:

        def report(step: int, losses: dict[str, float]) -> None:
            with log_path.open("a") as log:
                print(json.dumps({"step": step, **losses}), file=log)
            bar.set_postfix(losses, refresh=False)
            bar.update(step - bar.n)

        train(recipe, arguments.out, choose_device(arguments.device), report)
    write_image(picture, loss_curves(log_path))
    print(f"The model root is {arguments.out}; look at {picture}")
