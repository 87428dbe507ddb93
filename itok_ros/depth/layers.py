"""The convolutional pieces that the depth network is made of."""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

Maps = Float[Tensor, "batch channel rows columns"]
Plane = Float[Tensor, "batch 1 rows columns"]


class Conv3d(nn.Conv3d):
    """For a single small volume on a CPU, torch would pick a routine five times as slow."""

    def forward(self, input: Tensor) -> Tensor:
        if not (input.is_cpu and torch.backends.mkldnn.is_available()):
            return super().forward(input)
        assert not isinstance(self.padding, str)
        shape = self.padding, self.stride, self.dilation, self.groups
        return torch.mkldnn_convolution(input, self.weight, self.bias, *shape)


def convolution(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, axes: int = 2
) -> nn.Sequential:
    """A stride of 2 wants a kernel of 2 or 4, which keeps the pixels' centres in place."""
    kind, norm = (nn.Conv2d, nn.BatchNorm2d) if axes == 2 else (Conv3d, nn.BatchNorm3d)
    layer = kind(inputs, outputs, kernel, stride, (kernel - stride) // 2, bias=False)
    return nn.Sequential(layer, norm(outputs), nn.ReLU(inplace=True))


def resized(maps: Maps, like: Tensor) -> Maps:
    with torch.autocast("cuda", enabled=False):
        return functional.interpolate(maps, like.shape[-2:], mode="bilinear")


def joined(*maps: Maps) -> Maps:
    """Along the channels, in the first one's precision."""
    parts = [one.to(maps[0].dtype, memory_format=torch.channels_last) for one in maps]
    return torch.cat(parts, dim=1)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(convolution(width, width), convolution(width, width)[:2])

    def forward(self, maps: Maps) -> Maps:
        return (maps + self.layers(maps)).relu()


class Merge(nn.Module):
    """Brings coarse maps into fine ones."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__()
        self.narrow, self.mix = nn.Conv2d(coarse, fine, 1), Residual(fine)

    def forward(self, coarse: Maps, fine: Maps) -> Maps:
        return self.mix(fine + resized(self.narrow(coarse), fine))


class Attention(nn.Module):
    """Every place looks at every other. The convolution tells them where they are."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.around = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.layer = nn.TransformerEncoderLayer(
            width, width // 32, 2 * width, 0.0, "gelu", batch_first=True, norm_first=True
        )

    def forward(self, maps: Maps) -> Maps:
        tokens = (maps + self.around(maps)).flatten(2).transpose(1, 2)
        return self.layer(tokens).transpose(1, 2).unflatten(2, maps.shape[2:])


class Head(nn.Conv2d):
    """Starts at zero, and keeps full precision: bfloat16 would put steps into flat walls."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, input: Maps) -> Maps:
        with torch.autocast("cuda", enabled=False):
            return 0.25 * super().forward(input.float())
