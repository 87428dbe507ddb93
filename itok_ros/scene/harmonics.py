"""Real spherical harmonics up to degree 3, with the signs and order of 3D Gaussian Splatting."""

import math

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from itok_ros.errors import ItokError
from itok_ros.scene.gaussians import SH_DC

Coefficients = Float[Tensor, "*n coefficient 3"]


def basis(directions: Float[Tensor, "*n 3"], count: int) -> Float[Tensor, "*n count"]:
    if count not in (1, 4, 9, 16):
        raise ItokError(f"colours need 1, 4, 9 or 16 spherical harmonics, not {count}")
    x, y, z = directions.unbind(-1)
    # Each is a polynomial, and the square of its factor over that of the constant harmonic.
    terms = [(torch.ones_like(x), 1.0), (-y, 3), (z, 3), (-x, 3)]
    if count > 4:
        xx, yy, zz = x * x, y * y, z * z
        terms += [(x * y, 15), (-y * z, 15), (3 * zz - 1, 5 / 4), (-x * z, 15), (xx - yy, 15 / 4)]
    if count > 9:
        terms += [
            (y * (yy - 3 * xx), 35 / 8),
            (x * y * z, 105),
            (y * (1 - 5 * zz), 21 / 8),
            (z * (5 * zz - 3), 7 / 4),
            (x * (1 - 5 * zz), 21 / 8),
            (z * (xx - yy), 105 / 4),
            (x * (3 * yy - xx), 35 / 8),
        ]
    return torch.stack([SH_DC * math.sqrt(square) * term for term, square in terms[:count]], -1)


def shade(sh: Coefficients, offsets: Float[Tensor, "*n 3"]) -> Float[Tensor, "*n 3"]:
    """The colours seen along `offsets`, which point from the camera to the Gaussians."""
    weights = basis(functional.normalize(offsets, dim=-1), sh.shape[-2])
    return (0.5 + (weights[..., None] * sh).sum(dim=-2)).clamp(min=0)


def rotate(sh: Coefficients, rotation: Float[Tensor, "3 3"]) -> Coefficients:
    """Coefficients that show along `rotation @ d` what `sh` showed along `d`."""
    # A rotation maps each band onto itself, so fitting it on a few directions is exact.
    seeded = torch.Generator().manual_seed(0)
    directions = functional.normalize(torch.randn(64, 3, generator=seeded, dtype=torch.float64))
    turned = directions @ rotation.to(directions).T
    mixing = basis(turned, sh.shape[-2]).pinverse() @ basis(directions, sh.shape[-2])
    return torch.einsum("ij,...jc->...ic", mixing.to(sh), sh)
