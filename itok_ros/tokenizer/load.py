"""Picks the tokenizer and the device that the settings name."""

from pathlib import Path
from typing import Any

import torch

from itok_ros.errors import ItokError
from itok_ros.settings import Settings
from itok_ros.tokenizer.interface import Tokenizer
from itok_ros.tokenizer.paper.tokenizer import load_paper_tokenizer
from itok_ros.tokenizer.small.parts import SHIPPED_ROOT, is_small_root
from itok_ros.tokenizer.small.tokenizer import SmallTokenizer


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:  # torch asserts if built without CUDA
        cause = str(error).partition("\n")[0]
        raise ItokError(f"device {name!r} cannot be used ({cause}); try auto or cpu") from error


def model_root(model: str) -> Path:
    return SHIPPED_ROOT if model == "small" else Path(model).expanduser()


def load_tokenizer(settings: Settings) -> Tokenizer[Any]:
    device, root = choose_device(settings.device), model_root(settings.model)
    if is_small_root(root):
        return SmallTokenizer(root, device, settings.up)
    return load_paper_tokenizer(settings.model, device)
