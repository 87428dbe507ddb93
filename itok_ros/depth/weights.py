"""The depth network's file in a model root."""

from pathlib import Path

import torch
from safetensors.torch import save

from itok_ros.archives import read_archive
from itok_ros.depth.network import DepthNetwork
from itok_ros.errors import ItokError
from itok_ros.files import replacing
from itok_ros.tokenizer.small.network import SHIPPED_ROOT

WEIGHTS_NAME = "depth.safetensors"
FORMAT, VERSION = "itok-depth", "1"


def save_network(network: DepthNetwork, root: Path) -> None:
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).contiguous()
        for name, tensor in network.state_dict().items()
    }
    with replacing(root / WEIGHTS_NAME) as draft:
        draft.write_bytes(save(tensors, {"format": FORMAT, "version": VERSION}))


def load_network(root: Path) -> DepthNetwork:
    """The shipped one, if the root has none of its own."""
    path = (root if (root / WEIGHTS_NAME).exists() else SHIPPED_ROOT) / WEIGHTS_NAME
    arrays, _ = read_archive(path, "depth network", FORMAT, VERSION)
    network = DepthNetwork()
    try:
        network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
    except RuntimeError as error:
        raise ItokError(f"the weights in {path} do not fit the depth network") from error
    return network
