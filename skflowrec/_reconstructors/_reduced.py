"""The small problem that a method is given, and what it gives back."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import LeaveOneOut

from .._basis.basis import Basis
from .._solvers.folds import Folds
from .._solvers.ridge import squared_norms


@dataclass(frozen=True)
class Reduced:
    """Complete float64 readings (n, p) and the coordinates (n, r) of their snapshots.

    The coordinates are centred and orthogonal, the strongest first, unless rows were
    left out by `restrict`. They are shared with the cache: never write to them.
    """

    readings: NDArray
    coordinates: NDArray
    folds: Folds
    basis: Basis

    def restrict(self, rows: NDArray) -> "Reduced":
        """Keep the sorted `rows`."""
        folds = self.folds.restrict(rows)
        return replace(
            self, readings=self.readings[rows], coordinates=self.coordinates[rows], folds=folds
        )

    def weighted_modes(self) -> NDArray:
        """Give the modes on the valid cells, times the cells' weights."""
        sea = self.basis.sea
        fields = self.basis.expand()[:, sea]
        return fields if self.basis.weights is None else fields * self.basis.weights[sea]


@dataclass(frozen=True)
class Fit:
    """The `directions` (k, r) that become the components, and held-out evidence.

    `residuals` (h, r) are the coordinates of `rows` minus their predictions by fits that
    never saw them.
    """

    directions: NDArray
    rows: NDArray
    residuals: NDArray

    def among(self, wanted: NDArray) -> "Fit":
        """Keep the evidence of the rows where the mask `wanted` is true, if there are any."""
        keep = wanted[self.rows]
        if keep.all() or not keep.any():
            return self
        return Fit(self.directions, self.rows[keep], self.residuals[keep])

    def mean_square(self) -> float:
        """Give the squared error of a held-out row, on average."""
        return float(squared_norms(self.residuals).mean())

    def error(self, basis: Basis) -> float:
        """Give the held-out NFE, with what the basis leaves out."""
        left_out = basis.small.unresolved[self.rows].sum()
        total = squared_norms(basis.small.coordinates)[self.rows].sum() + left_out
        return float(np.sqrt((squared_norms(self.residuals).sum() + left_out) / (total or 1.0)))


def best_read(readings: NDArray, coordinates: NDArray) -> NDArray:
    """Give the mask of the rows that lack the fewest readings.

    They are at least ten rows and a tenth of all. If they are too much alike to stand for
    the flow, they are all the rows that have a reading.
    """
    lacking, n = np.isnan(readings).sum(axis=1), len(readings)
    some = lacking < readings.shape[1]
    best = some & (lacking <= np.sort(lacking)[min(max(10, n // 10), n) - 1])
    if best.all() or some.sum() < 2:
        return np.ones(n, bool)
    is_varied = coordinates[best].var(axis=0).sum() > 0.5 * coordinates.var(axis=0).sum()
    return best if is_varied else some


def make_folds(cv: Any, n: int, groups: Any = None) -> Folds:
    """Turn a `cv` argument into folds of `n` rows."""
    if isinstance(cv, LeaveOneOut) or (isinstance(cv, str) and cv == "loo"):
        return Folds.single_rows(n)
    if isinstance(cv, Integral) and int(cv) >= 2:
        return Folds.blocks(n, int(cv))
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        raise ValueError(
            f'cv must be "loo", a number of blocks from 2, a splitter or a list of splits, '
            f"not {cv!r}."
        )
    everything = np.arange(n)
    try:
        splits = cv.split(everything[:, None], None, groups) if hasattr(cv, "split") else cv
        pairs = [(everything[train], everything[test]) for train, test in splits]
    except (IndexError, ValueError) as error:
        hint = " Pass list(cv.split(X, groups=groups)) as cv." * ("groups" in str(error))
        raise ValueError(f"cv does not split the {n} rows that were given: {error}{hint}") from None
    if not pairs or any(not len(a) or not len(b) or np.isin(b, a).any() for a, b in pairs):
        raise ValueError("Each split of cv needs training rows, and other rows to hold out.")
    trains, tests = map(list, zip(*pairs, strict=True))
    complete = all(np.array_equal(np.sort(np.r_[a, b]), everything) for a, b in pairs)
    return Folds(n, tests, None if complete else trains)
