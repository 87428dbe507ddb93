"""Writing a file so that a crash or a full disk leaves the old one whole."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from itok_ros.errors import ItokError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a new, empty sibling of `path`, which takes its place if the block ends well."""
    path = Path(path).resolve()
    if path.exists() and not path.is_file():
        raise ItokError(f"cannot write {path}: it is not a regular file")
    path.parent.mkdir(parents=True, exist_ok=True)
    # The suffix is kept, because some writers choose their format by it.
    draft = path.with_name(f".{secrets.token_hex(6)}.part{path.suffix}")
    draft.touch(exist_ok=False)
    try:
        mode = (path if path.exists() else draft).stat().st_mode
        draft.chmod(mode | 0o200)
        yield draft
        # Again, because some writers put a new file in the draft's place.
        draft.chmod(mode)
        _sync(draft)
        draft.replace(path)
        _sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
