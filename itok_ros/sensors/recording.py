"""Any recorded input as a stream of captures."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from itok_ros.errors import ItokError
from itok_ros.sensors.folder import open_folder
from itok_ros.sensors.frame import Capture
from itok_ros.sensors.options import ReadOptions
from itok_ros.settings import Vector

_DEFAULTS = ReadOptions()


class Recording(Protocol):
    """Can be iterated many times. Whatever it leaves out is logged as a warning."""

    @property
    def count(self) -> int | None:
        """How many captures to expect, at most."""

    @property
    def up(self) -> Vector | None:
        """Against gravity, if the input states it."""

    @property
    def world_frame(self) -> str: ...

    def __iter__(self) -> Iterator[Capture]: ...


def open_recording(path: Path, options: ReadOptions = _DEFAULTS) -> Recording:
    if not path.is_dir():
        raise ItokError(f"{path} is not a folder")
    return open_folder(path, options)
