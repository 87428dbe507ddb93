"""All that decides a run's result."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Recipe:
    stage: str
    steps: int | None = None
    minutes: float | None = None
    """In place of `steps`."""
    batch: int = 1
    """Clips a step, in each process."""
    rate: float | None = None
    seed: int = 0
    start: Path | None = None
    """A model root to go on from, in place of random weights."""
    settings: dict[str, str] = field(default_factory=dict)
    data: tuple[Path, ...] = ()
    data_share: float = 0.5
    rooms: int = 20_000
    fresh: float = 0.25
    meshes: Path | None = None
    textures: Path | None = None
