"""Models of the released sizes with random weights, for a machine that cannot download them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models

from itok_ros.language import model as language_model
from itok_ros.tokenizer.paper.backbone import Backbone, BackboneSize
from itok_ros.tokenizer.paper.config import NetworkConfig
from itok_ros.tokenizer.paper.network import Network


@contextmanager
def random_language() -> Iterator[None]:
    """Meanwhile, every new `LanguageModel` is a random one that reads letter by letter."""
    import open_clip

    config = open_clip.get_model_config(language_model.NAME.partition("/")[2])
    letters = {letter: number for number, letter in enumerate(" abcdefghijklmnopqrstuvwxyz")}
    config["text_cfg"]["vocab_size"] = len(letters)
    with TemporaryDirectory() as name, patch.object(language_model, "download", lambda: Path(name)):
        Path(name, "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
        del config["custom_text"]
        torch.manual_seed(0)
        with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
            weights = open_clip.CustomTextCLIP(**config).state_dict()
        save_file(weights, Path(name, "open_clip_model.safetensors"))
        Tokenizer(models.BPE(letters, [])).save(f"{name}/tokenizer.json")
        yield


def random_paper_networks(device: torch.device) -> tuple[Backbone, Network]:
    torch.manual_seed(0)
    with device:
        backbone, network = Backbone(BackboneSize()), Network(NetworkConfig())
    last = backbone.requires_grad_(False).point_head.scratch["output_conv2"][-1]
    # Spreads the points out about 2 m ahead, so that there is something to render.
    last.weight *= 10
    last.bias[2] = 1.1
    return backbone.eval(), network.eval().requires_grad_(False)
