"""Pictures for surfaces and for printed things."""

import string
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from itok_ros.errors import ItokError

SIDE = 256


def random_color(rng: np.random.Generator, saturation: float = 1.0) -> np.ndarray:
    """RGB from 0 to 1. Indoors, much is near black, near white or grey."""
    low, high = ((0.05, 0.3), (0.2, 1), (0.5, 1), (0.8, 1))[rng.integers(4)]
    strength = saturation * (0.03, 0.15, 0.6, 1)[rng.integers(4)]
    return rng.uniform(low, high) * tint(rng, strength)


def tint(rng: np.random.Generator, strength: float) -> np.ndarray:
    """White, moved towards some hue: a warm one more often than not."""
    hue = rng.random(3) ** 2 if rng.random() < 0.5 else rng.uniform((1, 0.4, 0), (1, 0.9, 0.4))
    return 1 - strength + strength * hue / hue.max()


def load_textures(folder: Path) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Surfaces, and what is in the sub-folder `pictures`."""
    paths = [p for p in sorted(folder.rglob("*")) if p.suffix.lower() in (".png", ".jpg", ".jpeg")]
    if not paths:
        raise ItokError(f"there is no PNG or JPEG file under {folder}")
    surfaces, pictures = list[np.ndarray](), list[np.ndarray]()
    for path in paths:
        if (image := cv2.imread(str(path))) is None:
            raise ItokError(f"{path} is not a readable image")
        image = cv2.resize(image[..., ::-1], (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        (pictures if path.is_relative_to(folder / "pictures") else surfaces).append(image)
    return surfaces, pictures


@cache
def _noise() -> np.ndarray:
    return np.random.default_rng(0).standard_normal((1024, 2048), np.float32)


def white_noise(rng: np.random.Generator, columns: int, rows: int) -> np.ndarray:
    """A window on one large field, which costs nothing to draw."""
    y, x = (int(rng.random() * spare) for spare in np.subtract(_noise().shape, (rows, columns)))
    return _noise()[y : y + rows, x : x + columns]


def smooth_noise(rng: np.random.Generator, cells: Sequence[int], size: Sequence[int]) -> np.ndarray:
    """About unit variance. `cells` and `size` are both columns, then rows."""
    return cv2.resize(white_noise(rng, *cells), tuple(size), interpolation=cv2.INTER_CUBIC)


def surface(rng: np.random.Generator) -> np.ndarray:
    """Grain, weave, planks or tiles, light enough to be tinted."""
    octaves = [
        smooth_noise(rng, (2 ** rng.integers(1, 8, 2)).tolist(), (SIDE, SIDE)) for _ in range(3)
    ]
    shade = 0.85 + rng.uniform(0.005, 0.05) * np.sum(octaves, axis=0)
    if rng.random() < 0.5:
        rows, columns = rng.choice([2, 4, 8, 16]), rng.choice([1, 2, 4, 8])
        pieces = 1 + rng.uniform(0, 0.12) * rng.normal(size=(rows, columns))
        shade *= cv2.resize(pieces, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)
        shade[:: SIDE // rows] *= rng.uniform(0.4, 1)
        shade[:, :: SIDE // columns] *= rng.uniform(0.5, 1)
    return np.dstack([(255 * shade.clip(0, 1)).astype(np.uint8)] * 3)


def keys(rng: np.random.Generator) -> np.ndarray:
    """Rows of buttons."""
    rows, columns = np.mgrid[:SIDE, :SIDE]
    gaps = (rows % rng.integers(12, 44) < 5) | (columns % rng.integers(12, 44) < 4)
    gaps &= (np.minimum(rows, columns) > 14) & (np.maximum(rows, columns) < SIDE - 14)
    return np.dstack([np.where(gaps, rng.integers(70, 200), 240).astype(np.uint8)] * 3)


def page(rng: np.random.Generator) -> np.ndarray:
    """Lines of small print on white."""
    image, ink = np.full((SIDE, SIDE, 3), 250, np.uint8), [int(rng.integers(40, 210))] * 3
    for y in range(rng.integers(20, 90), rng.integers(100, 240), rng.integers(6, 16)):
        words = "".join(rng.choice(list(string.ascii_lowercase + "     "), rng.integers(45)))
        cv2.putText(image, words, (25, y), cv2.FONT_HERSHEY_SIMPLEX, 0.27, ink)
    return image


def artwork(rng: np.random.Generator, pictures: Sequence[np.ndarray]) -> np.ndarray:
    """Packaging, a book cover or a poster: blocks of colour, pictures and lettering."""
    inks = [tint(rng, 1) if rng.random() < 0.45 else random_color(rng) for _ in range(6)]
    palette = [(255 * ink**0.8).tolist() for ink in inks[: rng.integers(2, 7)]]
    image = np.full((SIDE, SIDE, 3), palette[0], np.uint8)
    if pictures and rng.random() < 0.25:
        image[:] = cv2.resize(pictures[int(rng.integers(len(pictures)))], (SIDE, SIDE))
    for _ in range(rng.integers(5, 45)):
        color = palette[rng.integers(len(palette))]
        x, y = rng.integers(0, SIDE - 8, 2).tolist()
        width, height = rng.integers(8, 90, 2).tolist()
        match rng.integers(6):
            case 0:
                cv2.rectangle(image, (x, y), (x + 2 * width, y + height), color, -1)
            case 1:
                cv2.ellipse(image, (x, y), (width // 2, height // 2), x, 0, 360, color, -1)
            case 2 if pictures:
                patch = image[y : y + height + 30, x : x + width + 30]
                patch[:] = cv2.resize(
                    pictures[int(rng.integers(len(pictures)))], patch.shape[1::-1]
                )
            case _:
                scale = rng.uniform(0.2, 1.1)
                for line in range(int(1.6 / scale)):
                    word = "".join(rng.choice(list(string.ascii_letters), rng.integers(3, 10)))
                    at = (x - 30, y + int(28 * scale * line))
                    cv2.putText(image, word, at, int(x % 5), scale, color, 1 + int(2 * scale))
    return image
