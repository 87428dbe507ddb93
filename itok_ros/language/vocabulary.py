"""Everyday nouns. They give objects their labels, and give a query rivals to be measured against.

After a change to either word list, embed them again:
ITOK_PLAIN=1 python -m itok_ros.language.vocabulary
"""

from functools import cache
from pathlib import Path

import numpy as np
from jaxtyping import Float
from safetensors.numpy import load_file, save_file

_FOLDER = Path(__file__).parent
_EMBEDDINGS = _FOLDER / "vocabulary.safetensors"

STRUCTURE = (_FOLDER / "structure.txt").read_text().splitlines()
WORDS = STRUCTURE + (_FOLDER / "nouns.txt").read_text().splitlines()
SHARPNESS = 100.0


@cache
def word_embeddings() -> Float[np.ndarray, "word dim"]:
    return load_file(_EMBEDDINGS)["embeddings"].astype(np.float32)


def word_odds(embeddings: Float[np.ndarray, "*n dim"]) -> Float[np.ndarray, "*n word"]:
    logits = SHARPNESS * embeddings @ word_embeddings().T
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


if __name__ == "__main__":
    import torch

    from itok_ros.language.model import LanguageModel

    embedded = LanguageModel(torch.device("cpu")).texts(WORDS)
    save_file({"embeddings": embedded.astype(np.float16)}, _EMBEDDINGS)
