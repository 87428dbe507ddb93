"""The open_clip model, SigLIP 2, which puts pictures and words in one space."""

import json
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np
import open_clip
import torch
from jaxtyping import Float
from open_clip.tokenizer import canonicalize_text
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from itok_ros.hub import model_folder
from itok_ros.sensors.frame import Color

NAME = "timm/ViT-B-16-SigLIP2"
REVISION = "eee10eff6dd8cabae2d7f379d4e8cfcd352030aa"
SIDE, GRID = 224, 14
PROMPT = "a photo of a {}"

Embedding = Float[np.ndarray, "dim"]


def download() -> Path:
    files = ["open_clip_config.json", "open_clip_model.safetensors", "tokenizer.json"]
    return model_folder(NAME, files, REVISION)


def without_context(patches: Float[Tensor, "row column dim"]) -> Float[Tensor, "row column dim"]:
    """Every patch echoes the whole picture: beside a lamp, a bare wall reads as lamp."""
    return patches - 0.5 * patches.mean(dim=(0, 1))


class LanguageModel:
    name = NAME

    def __init__(self, device: torch.device) -> None:
        self._folder, self._device = download(), device
        config = json.loads((self._folder / "open_clip_config.json").read_bytes())["model_cfg"]
        del config["custom_text"]
        with torch.device("meta"):
            self._model = open_clip.CustomTextCLIP(**config).eval()
        # The weights stay mapped from the file, so only those in use take memory: a few rows of
        # the 0.8 GB word table, and no image tower for a process that only reads text.
        weights = load_file(self._folder / "open_clip_model.safetensors")
        self._model.load_state_dict(weights, assign=True)
        self._model.to(device)
        self.text = lru_cache(maxsize=4096)(lambda words: self.texts([words])[0])

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        tokenizer.enable_truncation(self._model.context_length)
        tokenizer.enable_padding(length=self._model.context_length)
        return tokenizer

    @torch.no_grad()
    def texts(self, phrases: Sequence[str]) -> Float[np.ndarray, "phrase dim"]:
        prompts = [canonicalize_text(PROMPT.format(phrase)) for phrase in phrases]
        tokens = [self._tokenizer.encode(prompt).ids for prompt in prompts]
        encoded = self._model.encode_text(torch.tensor(tokens, device=self._device), normalize=True)
        return encoded.cpu().numpy()

    @torch.no_grad()
    def patches(self, colors: Sequence[Color]) -> Float[Tensor, "image row column dim"]:
        """The pooling head's value for each patch. Their mean over a mask embeds that thing."""
        resized = [cv2.resize(c, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for c in colors]
        images = torch.from_numpy(np.stack(resized)).to(self._device).permute(0, 3, 1, 2)
        trunk = self._model.visual.trunk
        values = trunk.attn_pool.kv(trunk.forward_features(images / 127.5 - 1)).chunk(2, dim=-1)[1]
        return trunk.attn_pool.proj(values).unflatten(1, (GRID, GRID)).cpu()

    def image(self, color: Color) -> Embedding:
        """An example picture, whose subject is taken to be in the middle."""
        patches = self.patches([color])[0]
        weights = torch.hann_window(GRID + 2, periodic=False)[1:-1]
        pooled = torch.einsum("r,c,rcd->d", weights, weights, without_context(patches))
        return functional.normalize(pooled, dim=0).numpy()
