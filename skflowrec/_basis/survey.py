"""The first pass: each cell's mean and variance, where values are missing, and Gram matrices."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._layout.blocks import Cells, Sums
from .._layout.fields import Fields
from .._layout.values import check_values


@dataclass(frozen=True)
class Survey:
    """Statistics of each cell (NaN on land), and the count of gaps in each snapshot."""

    mean: NDArray
    variance: NDArray
    gaps: NDArray


def centre(block: NDArray, mean: NDArray, dtype: Any) -> NDArray:
    """Subtract the mean in the working precision, into a new array."""
    return np.subtract(block, mean.astype(dtype), dtype=dtype)


def survey(
    fields: Fields,
    weights: NDArray | None,
    groups: NDArray | None,
    dtype: Any,
    product: Callable[[NDArray], NDArray] | None,
) -> tuple[Survey, list[NDArray]]:
    """Survey the fields, and sum `product` of the centred, weighted blocks for each group.

    Blocks with gaps are left out of the sums, which then mean nothing.
    """
    n_groups = 1 if groups is None else groups.max() + 1

    def visit(block: NDArray, cells: Cells) -> tuple[Sums, NDArray]:
        check_values(block, "The fields' array")
        statistics = np.full((2, block.shape[1]), np.nan)
        mean = block.mean(axis=0, dtype=np.float64)
        sea = ~np.isnan(mean)
        missing = np.isnan(block.compress(~sea, axis=1))
        gaps = missing[:, ~missing.all(axis=0)].sum(axis=1)
        if gaps.any():
            sea[~sea] = ~missing.all(axis=0)
            values = block[:, sea].astype(float)
            statistics[:, sea] = np.nanmean(values, axis=0), np.nanvar(values, axis=0)
            return (gaps, *[0.0] * n_groups), statistics
        # A constant cell must centre to exact zeros, which a rounded sum cannot promise.
        mean = np.where(np.abs(mean - block[0]) <= 1e-14 * np.abs(mean), block[0], mean)
        centred = centre(block if sea.all() else block.compress(sea, axis=1), mean[sea], dtype)
        statistics[:, sea] = mean[sea], np.einsum("ij,ij->j", centred, centred) / len(block)
        if product is None:
            return (gaps, *[0.0] * n_groups), statistics
        if weights is not None:
            centred *= np.sqrt(weights[cells][sea]).astype(dtype)
        if groups is None:
            return (gaps, product(centred).astype(float, copy=False)), statistics
        members = (groups[cells][sea] == group for group in range(n_groups))
        terms = [product(centred[:, m]).astype(float) if m.any() else 0.0 for m in members]
        return (gaps, *terms), statistics

    (gaps, *sums), (mean, variance) = fields.scan(visit)
    if np.isnan(mean).all():
        raise ValueError("Every cell of the fields is NaN or masked: there is nothing to fit.")
    return Survey(mean, variance, gaps), sums


def group_scales(variance: NDArray, weights: NDArray | None, groups: NDArray) -> NDArray:
    """Give each group of cells the weight that brings its mean variance to one."""
    weights = ~np.isnan(variance) * (1.0 if weights is None else weights)
    energy = np.bincount(groups, np.nan_to_num(variance) * weights)
    return np.divide(np.bincount(groups, weights), energy, np.ones(len(energy)), where=energy > 0)


def balanced(found: Survey, weights: NDArray | None, groups: NDArray | None) -> NDArray | None:
    """Give the cells' weights with each unit's scale folded in."""
    if groups is None:
        return weights
    scales = group_scales(found.variance, weights, groups)[groups]
    return scales if weights is None else scales * weights
