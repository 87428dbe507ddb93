"""Trains the small model on simulated clips."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from itok_ros.errors import ItokError
from itok_ros.files import replacing
from itok_ros.tokenizer.small.cells import Cells
from itok_ros.tokenizer.small.network import SmallNetwork
from itok_ros.training import cell_losses
from itok_ros.training.dataset import VIEWS, Example, SimulatedClips
from itok_ros.training.optimizer import Optimizer

SAVE_EVERY = 50
WARM_UP_STEPS = 40
PROPOSALS = 96


@dataclass(frozen=True)
class Recipe:
    steps: int
    clips: int
    rate: float
    seed: int
    meshes: Path | None = None
    textures: Path | None = None
    start: Path | None = None
    """A model root to go on from, in place of random weights."""


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Masked attention makes many, and a CPU is slow on them."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_without_denormals()
def train(
    recipe: Recipe, out: Path, device: torch.device, report: Callable[[int, dict[str, float]], None]
) -> None:
    """Makes `out` a model root. A run that was stopped goes on from its last checkpoint."""
    _claim(out, recipe)
    torch.manual_seed(recipe.seed)
    network = (SmallNetwork.load(recipe.start) if recipe.start else SmallNetwork()).to(device)
    optimizer = Optimizer(network)
    clips = SimulatedClips(out / "clips", recipe.seed, device, recipe.meshes, recipe.textures)
    checkpoint = out / "checkpoint.safetensors"
    done = _resume(checkpoint, network, optimizer) if checkpoint.exists() else 0
    for step in range(done, recipe.steps):
        rng = np.random.default_rng([recipe.seed, step])
        # The pool grows as training goes, so that simulation does not delay the first weights.
        clip = clips[int(rng.integers(min(recipe.clips, 100 + step // 2)))]
        torch.manual_seed(int(rng.integers(2**31)))
        losses = _learn_from(clip, network, rng, with_groups=step % 3 == 0)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        share = min(1, (step + 1) / WARM_UP_STEPS, 0.02 + (1 - step / recipe.steps) / 0.7)
        optimizer.step(recipe.rate * share)
        if (step + 1) % SAVE_EVERY == 0 or step + 1 == recipe.steps:
            _save(checkpoint, network, optimizer, step + 1)
            network.save(out)
        report(step + 1, losses)


def _learn_from(
    clip: list[Example], network: SmallNetwork, rng: np.random.Generator, with_groups: bool
) -> dict[str, float]:
    views, losses = [], {"proposal": 0.0, "border": 0.0}
    for example in clip:
        up = example.world_from_camera[2, :3] + 0.02 * torch.randn_like(example.cells.points[0])
        look_gain = float(rng.random() < 0.65)
        anchors = network.anchors(_varied(example.cells, rng), up * (rng.random() < 0.6), look_gain)
        rows = cell_losses.proposing_anchors(example, PROPOSALS)
        proposal = cell_losses.proposal_loss(network.anchors.propose(anchors, rows), rows, example)
        border = cell_losses.border_loss(anchors.border_logits, example)
        ((proposal + border) / len(clip)).backward()
        losses["proposal"] += proposal.item() / len(clip)
        losses["border"] += border.item() / len(clip)
        if with_groups:
            views.append(network.decoded(example.cells, anchors))
    if with_groups:
        count = int(rng.choice([1, VIEWS, VIEWS]))
        poses = torch.stack([example.world_from_camera for example in clip[:count]])
        poses[:, :3, 3] += rng.uniform(0, 0.015) * torch.randn_like(poses[:, :3, 3])
        grouping = cell_losses.assignment_loss(network.group(views[:count], poses), clip[:count])
        grouping.backward()
        losses["grouping"] = grouping.item()
    return losses


def _varied(cells: Cells, rng: np.random.Generator) -> Cells:
    """The same cells in a larger or smaller world, in other colours, with noisier features."""
    scale, hue = rng.uniform(0.8, 1.25), rng.uniform(0, 2 * np.pi)
    recolour = np.diag([rng.uniform(0.85, 1.15), 0, 0])
    recolour[1:, 1:] = [[np.cos(hue), -np.sin(hue)], [np.sin(hue), np.cos(hue)]]
    drift = rng.uniform(0, 0.5) * torch.randn_like(cells.features[0])
    return replace(
        cells,
        points=cells.points * scale,
        context_points=cells.context_points * scale,
        lab=cells.lab @ cells.lab.new_tensor(recolour),
        features=cells.features + drift + rng.uniform(0, 0.4) * torch.randn_like(cells.features),
        context_features=cells.context_features + drift,
    )


def _claim(out: Path, recipe: Recipe) -> None:
    """Clips and checkpoints belong to one recipe, and must not be mixed with another's."""
    path, text = out / "recipe.json", json.dumps(asdict(recipe), default=str)
    if path.exists() and path.read_text() != text:
        raise ItokError(
            f"{out} holds a run of {path.read_text()}; repeat that, or use a new folder"
        )
    with replacing(path) as draft:
        draft.write_text(text)


def _save(path: Path, network: SmallNetwork, optimizer: Optimizer, step: int) -> None:
    tensors: dict[str, Tensor] = {"step": torch.tensor(step)}
    with replacing(path) as draft:
        save_file(tensors | network.state_dict() | optimizer.tensors(), draft)


def _resume(path: Path, network: SmallNetwork, optimizer: Optimizer) -> int:
    tensors = load_file(path)
    step = int(tensors.pop("step"))
    network.load_state_dict({name: tensors.pop(name) for name in network.state_dict()})
    optimizer.restore(tensors)
    return step
