"""The modes that each fold would find without its held-out rows, in reduced coordinates.

A held-out row must not shape the basis: it would be reconstructed from its own modes.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dlasd4

from .._basis.spectrum import noise_floor, principal_axes
from .._support.cache import memoize
from .folds import Folds
from .ridge import EPS, squared_norms

# A row with less than this of its leverage to spare takes a direction with it when it leaves.
NO_SLACK = 1e-9


@dataclass(frozen=True)
class Holdout:
    """A stack of f folds of b held-out rows, each seen in its own k modes.

    `design` (f, p, k) is how the sensors see the modes and `energy` (f, k) their energy.
    `readings` (f, b, p) and `truth` (f, b, k) are centred on the fold's training rows, and
    `rest` (f, b) is the energy outside the modes. A mode that a fold lacks is all zeros.
    """

    design: NDArray
    energy: NDArray
    readings: NDArray
    truth: NDArray
    rest: NDArray

    def errors(self, coefficients: NDArray) -> NDArray:
        """Give each row's squared error, from the coefficients (..., f, b, j) of j <= k modes."""
        used = coefficients.shape[-1]
        missed = self.rest + squared_norms(self.truth[..., used:])
        return missed + squared_norms(coefficients - self.truth[..., :used])


def learn_design(coordinates: NDArray, readings: NDArray) -> NDArray:
    """Regress readings on orthogonal coordinates: how p sensors see each mode, (p, r)."""
    return (readings - readings.mean(axis=0)).T @ coordinates / squared_norms(coordinates.T)


@memoize
def fold_modes(coordinates: NDArray, train: NDArray, depth: int | None) -> tuple[NDArray, NDArray]:
    """Give the energies (k,) and modes (k, r) of the rows `train`."""
    rows = coordinates[train]
    rows -= rows.mean(axis=0)
    energy, axes = principal_axes(rows, depth)
    return energy, axes.T


def _downdate(energy: NDArray, row: NDArray, n: int, depth: int) -> tuple[NDArray, NDArray] | None:
    """Give the leading eigenpairs of ``diag(energy) - n / (n - 1) row row^T``, at O(r depth).

    Its inverse is a positive rank-one update, whose secular equation LAPACK solves to
    high relative accuracy. Gives None in the degenerate cases where that fails.
    """
    update = row / energy
    size, slack = np.linalg.norm(update), (n - 1) / n - row @ update
    if not size or len(row) < 3:
        return None
    depth = min(depth, len(row) - (slack < NO_SLACK))
    # LAPACK needs distinct poles and no exact zero in the update.
    poles = np.sqrt(energy[0] / energy) * (1 + 8 * EPS * np.arange(len(row)))
    update = np.copysign(np.maximum(np.abs(update) / size, 1e-30), update)
    weight = energy[0] * size**2 / max(slack, EPS)
    roots, modes = np.empty(depth), np.empty((depth, len(row)))
    for j in range(depth):
        below, roots[j], above, failed = dlasd4(j, poles, update, weight)
        if failed:
            return None
        np.multiply(below, above, out=modes[j])
    np.divide(update, modes, out=modes)
    modes /= np.sqrt(squared_norms(modes))[:, None]
    kept = (roots[0] / roots) ** 2 > noise_floor(n)
    return energy[0] / roots[kept] ** 2, modes[kept]


def _pad(array: NDArray, length: int) -> NDArray:
    return np.concatenate([array, np.zeros((length - len(array), *array.shape[1:]))])


def fold_views(
    coordinates: NDArray, sensed: NDArray, readings: NDArray, folds: Folds, depth: int | None
) -> Iterator[tuple[Holdout, NDArray, NDArray]]:
    """Yield each fold's holdout, its modes (k, r) and its centred held-out coordinates (b, r).

    The design is learned from `sensed`, which is `readings` unless an operator gives it.
    `depth=None` asks for all modes in no order, and gives only the p that the sensors see.
    """
    n, r = coordinates.shape
    energy, design = squared_norms(coordinates.T), learn_design(coordinates, sensed)
    sensed_mean = sensed.mean(axis=0)
    misfit = sensed - sensed_mean - coordinates @ design.T
    for train, test in folds:
        if folds.is_loo:
            mean, offset = coordinates[test[0]] / (1 - n), (sensed[test[0]] - sensed_mean) / (1 - n)
        else:
            share = np.bincount(train, minlength=n) / len(train)
            mean, offset = share @ coordinates, share @ sensed - sensed_mean
        held = coordinates[test] - mean
        if folds.is_loo and depth is None:
            seen, modes = (
                _design_without(design, energy, coordinates[test[0]], misfit[test[0]], n),
                None,
            )
        else:
            pairs = _downdate(energy, coordinates[test[0]], n, depth or r) if folds.is_loo else None
            kept, modes = pairs or fold_modes(coordinates, train, depth)
            if folds.is_loo:
                cross = -np.outer(misfit[test[0]], modes @ held[0])
            else:
                cross = misfit[train].T @ ((coordinates @ modes.T)[train] - modes @ mean)
            # Regressing only the misfit keeps the strong modes' round-off out of the weak ones.
            seen = design @ modes.T + cross / kept
        if depth is None:
            visible, triangle = np.linalg.qr(seen.T)
            seen, kept = triangle.T, np.ones(len(triangle))
            modes = visible.T if modes is None else visible.T @ modes
        assert modes is not None
        width = min(r, len(design)) if depth is None else depth
        seen, kept, modes = _pad(seen.T, width).T, _pad(kept, width), _pad(modes, width)
        truth = held @ modes.T
        parts = (
            seen,
            kept,
            readings[test] - sensed_mean - offset,
            truth,
            squared_norms(held - truth @ modes),
        )
        yield Holdout(*(part[None] for part in parts)), modes, held


def _design_without(
    design: NDArray, energy: NDArray, row: NDArray, misfit: NDArray, n: int
) -> NDArray:
    """Give the least-norm design on all the modes, learned without one row."""
    pull = row / energy
    slack = (n - 1) / n - row @ pull
    if slack < NO_SLACK:
        return design - np.outer(design @ pull, pull / (pull @ pull))
    return design - np.outer(misfit, pull / slack)


@memoize
def holdouts(
    coordinates: NDArray, sensed: NDArray, readings: NDArray, folds: Folds, depth: int | None
) -> list[Holdout]:
    """Give the holdouts of `fold_views`, with single rows stacked for batched solves."""
    views = [view for view, _, _ in fold_views(coordinates, sensed, readings, folds, depth)]
    if not folds.is_loo:
        return views
    batches = (views[start : start + 128] for start in range(0, len(views), 128))
    return [
        Holdout(*map(np.concatenate, zip(*(vars(view).values() for view in batch), strict=True)))
        for batch in batches
    ]
