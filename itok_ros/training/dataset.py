"""Simulated clips as cells with their true objects, made on first use and kept on disk."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from safetensors.torch import load_file, save_file
from torch import Tensor

from itok_ros.files import replacing
from itok_ros.scene.token_scene import View
from itok_ros.sensors.frame import resize_nearest
from itok_ros.tokenizer.small.backbone import Backbone
from itok_ros.tokenizer.small.cells import Cells, make_cells, working_frame
from itok_ros.training.simulator.clips import Simulator
from itok_ros.training.simulator.parts import Stock

VIEWS = 3
CLIPS_PER_SEED = 4
_COMPACT = {
    "owner": torch.int16,
    **dict.fromkeys(("depth", "features", "context_features", "samples"), torch.float16),
}


@dataclass(frozen=True, eq=False)
class Example:
    cells: Cells
    world_from_camera: Float[Tensor, "4 4"]
    shares: Float[Tensor, "anchor instance"]
    """How much of each cell is on each object. The columns are the same throughout a clip."""


class SimulatedClips:
    def __init__(
        self,
        folder: Path,
        seed: int,
        device: torch.device,
        meshes: Path | None = None,
        textures: Path | None = None,
    ) -> None:
        self._folder, self._seed, self._device = folder, seed, device
        self._assets = meshes, textures

    @cached_property
    def _makers(self) -> tuple[Simulator, Backbone]:
        return Simulator(Stock(self._seed, *self._assets)), Backbone(self._device)

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:06d}.safetensors"

    def __getitem__(self, number: int) -> list[Example]:
        if not self._path(number).exists():
            simulator, _ = self._makers
            block = number // CLIPS_PER_SEED
            clips = simulator.walks(
                np.random.default_rng([self._seed, block]), CLIPS_PER_SEED, VIEWS
            )
            for made, clip in enumerate(clips, start=block * CLIPS_PER_SEED):
                with replacing(self._path(made)) as draft:
                    save_file(self._tensors(clip), draft)
        stored = load_file(self._path(number), device=str(self._device))
        return [_example(stored, f"{view}.") for view in range(VIEWS)]

    def _tensors(self, clip: list[View]) -> dict[str, Tensor]:
        _, backbone = self._makers
        frames = [working_frame(view.frame) for view in clip]
        ids = [torch.from_numpy(resize_nearest(view.ids, frames[0].size)).long() for view in clip]
        present, instances = torch.stack(ids).to(self._device).unique(return_inverse=True)
        stored = {}
        for number, (frame, instance) in enumerate(zip(frames, instances, strict=True)):
            cells = make_cells(frame, backbone(frame.color))
            pairs = (cells.owner * len(present) + instance).flatten()
            counts = pairs.bincount(minlength=len(cells.area) * len(present))
            tensors = cells.tensors() | {
                "world_from_camera": torch.tensor(frame.world_from_camera, dtype=torch.float32),
                "shares": counts.view(-1, len(present)) / cells.area[:, None],
            }
            for name, tensor in tensors.items():
                stored[f"{number}.{name}"] = tensor.to(_COMPACT.get(name)).contiguous()
        return stored


def _example(stored: dict[str, Tensor], prefix: str) -> Example:
    tensors = {
        name.removeprefix(prefix): tensor.float() if tensor.is_floating_point() else tensor.long()
        for name, tensor in stored.items()
        if name.startswith(prefix)
    }
    world_from_camera, shares = tensors.pop("world_from_camera"), tensors.pop("shares")
    return Example(Cells(**tensors), world_from_camera, shares)
