"""How long the PyTorch rasteriser takes for 32,768 Gaussians at 256x256."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch

from benchmarks.support.machine import describe
from itok_ros.geometry.camera import Camera
from itok_ros.scene.gaussians import Gaussians
from itok_ros.scene.render import appearance_image, render
from itok_ros.scene.render_tiles import Optics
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


def timed(work: Callable[[], object]) -> str:
    work()
    walls, cpus = [], []
    for _ in range(5):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
    return f"{statistics.median(walls):.2f} s ({statistics.median(cpus):.2f} CPU s)"


def measure(scene: TokenScene) -> str:
    def with_gradients() -> None:
        gaussians = scene.gaussians.apply(lambda values: values.clone().requires_grad_())
        appearance_image(gaussians, Optics(CAMERA, np.eye(4)))[0].mean().backward()

    forward = timed(lambda: render(scene, CAMERA, np.eye(4)))
    return f"colour, depth and ids {forward}; colour and its gradients {timed(with_gradients)}"


if __name__ == "__main__":
    print(describe())
    for kind, parameters in KINDS.items():
        print(f"{kind}: {measure(make_scene(*parameters))}")
