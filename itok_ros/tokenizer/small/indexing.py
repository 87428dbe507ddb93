"""Reading and summing rows by index, for each view on its own."""

import torch
from jaxtyping import Int
from torch import Tensor


def rows_at(table: Tensor, index: Int[Tensor, "view *n"]) -> Tensor:
    """`table[view][index[view]]` for each view."""
    rows = table.flatten(0, 1).index_select(0, _across_views(index, table.shape[1]))
    return rows.view(*index.shape, *table.shape[2:])


def sums_by(values: Tensor, index: Int[Tensor, "view *n"], count: int) -> Tensor:
    """From values of shape `view *n channel` to their sums, of shape `view count channel`."""
    rows = values.flatten(0, -2)
    sums = rows.new_zeros(len(index) * count, rows.shape[1])
    places = _across_views(index, count)[:, None].expand_as(rows)
    return sums.scatter_add_(0, places, rows).unflatten(0, (len(index), count))


def _across_views(index: Tensor, count: int) -> Tensor:
    starts = torch.arange(0, len(index) * count, count, device=index.device)
    return (index.flatten(1) + starts[:, None]).flatten()
