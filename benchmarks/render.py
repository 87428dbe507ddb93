"""A scene of 32,768 Gaussians: rendering at 256x256, editing, saving and loading."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from benchmarks.support.timing import median_seconds, show
from itok_ros.geometry.camera import Camera
from itok_ros.geometry.transforms import rigid
from itok_ros.scene import edit
from itok_ros.scene.gaussians import Gaussians
from itok_ros.scene.ply import write_ply
from itok_ros.scene.render import appearance_image, render
from itok_ros.scene.render_tiles import Optics
from itok_ros.scene.storage import load_scene, save_scene
from itok_ros.scene.token_scene import TokenScene

CAMERA = Camera(256, 256, 307.0, 307.0, 127.5, 127.5)
ANCHORS, EACH, GROUPS = 1024, 32, 15
KINDS = {
    "small and solid": (0.006, 2.0),
    "the paper's biases": (0.018, -2.0),
    "large": (0.05, -2.0),
}
"""Median size in metres, and median logit of opacity."""


def make_scene(size: float, opacity_logit: float) -> TokenScene:
    """Anchors fill the view at 1.5 to 3 m, with Gaussians within the paper's 0.1 m of them."""
    torch.manual_seed(0)
    rays = torch.cat([(torch.rand(ANCHORS, 2) - 0.5) / 1.2, torch.ones(ANCHORS, 1)], dim=1)
    anchors = rays * (1.5 + 1.5 * torch.rand(ANCHORS, 1))
    gaussians = Gaussians(
        anchors[:, None] + 0.1 * torch.randn(ANCHORS, EACH, 3).tanh(),
        torch.nn.functional.normalize(torch.randn(ANCHORS, EACH, 4), dim=-1),
        size * (0.5 * torch.randn(ANCHORS, EACH, 3)).exp(),
        (opacity_logit + torch.randn(ANCHORS, EACH)).sigmoid(),
        0.3 * torch.randn(ANCHORS, EACH, 9, 3),
    )
    return TokenScene(anchors, torch.randn(ANCHORS, GROUPS + 1).softmax(dim=1), gaussians, ())


def measure_rendering(kind: str, scene: TokenScene) -> None:
    def with_gradients() -> None:
        gaussians = scene.gaussians.apply(lambda values: values.clone().requires_grad_())
        appearance_image(gaussians, Optics(CAMERA, np.eye(4)))[0].mean().backward()

    show(f"{kind}: colour, depth and ids", median_seconds(lambda: render(scene, CAMERA, np.eye(4))))
    show(f"{kind}: colour and its gradients", median_seconds(with_gradients))


def measure_handling(scene: TokenScene, path: Path) -> None:
    shift = rigid(np.eye(3), [0.1, 0, 0])
    jobs = {
        "removing an object": lambda: edit.remove(scene, [0]),
        "moving an object": lambda: edit.move(scene, [0], shift),
        "inserting an object": lambda: edit.insert(scene, scene, [0], shift),
        "saving": lambda: save_scene(scene, path),
        "loading": lambda: load_scene(path),
        "writing a .ply": lambda: write_ply(scene.gaussians, path.with_suffix(".ply")),
    }
    for what, job in jobs.items():
        show(what, median_seconds(job))


if __name__ == "__main__":
    for kind, parameters in KINDS.items():
        measure_rendering(kind, make_scene(*parameters))
    with TemporaryDirectory() as folder:
        measure_handling(make_scene(*KINDS["large"]), Path(folder, "scene.safetensors"))
