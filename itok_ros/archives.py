"""Reading the project's own files: safetensors, with a format name and a version."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from itok_ros.errors import ItokError


def read_archive(
    path: Path, noun: str, format: str, version: str
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The arrays and the metadata. `noun` is what messages call such a file."""
    if not Path(path).is_file():
        raise ItokError(f"there is no {noun} at {path}")
    try:
        with safe_open(path, "np") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != format:
                raise ItokError(f"{path} is not a {noun}")
            if metadata.get("version") != version:
                raise ItokError(
                    f"{path} is a {noun} of version {metadata.get('version')}, "
                    f"and this release reads version {version}"
                )
            return {name: file.get_tensor(name) for name in file.keys()}, metadata  # noqa: SIM118
    except (SafetensorError, TypeError) as error:
        raise ItokError(f"{path} is damaged, or is not a {noun}: {error}") from error
