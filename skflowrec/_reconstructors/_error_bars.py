"""The components and each cell's error bar, from one pass over the snapshots."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._basis.basis import Basis, require_room
from .._basis.spectrum import principal_axes
from .._layout.blocks import Cells
from .._solvers.calibration import row_sketch, tail_quantiles
from .._solvers.folds import evenly
from .._solvers.ridge import squared_norms
from ._reduced import Fit

MAX_ROWS, SAMPLED_CELLS, SAMPLED_ROWS = 4000, 128, 512


@dataclass(frozen=True)
class ErrorBars:
    """Each cell's held-out `deviation`, its full `spread`, and the errors' `quantiles`."""

    deviation: NDArray
    spread: NDArray
    quantiles: NDArray

    def widened(
        self,
        missing: NDArray,
        loss_without: Callable[[NDArray], NDArray],
        components: NDArray,
        cells: Cells,
    ) -> NDArray:
        """Give each row's deviations at `cells`, widened for the sensors that it is `missing`.

        `loss_without` gives samples of what a mask of dead sensors does to the coefficients.
        """
        deviation = self.deviation[cells]
        std = np.tile(deviation, (len(missing), 1))
        components = components[:, cells]
        patterns, which = np.unique(missing, axis=0, return_inverse=True)
        for number, dead in enumerate(patterns):
            if dead.all():
                std[which == number] = self.spread[cells]
            elif dead.any():
                loss = loss_without(dead)
                energy, axes = principal_axes(loss / np.sqrt(len(loss)))
                main = np.cumsum(energy) - energy < 0.999 * energy.sum()
                fields = (axes * np.sqrt(energy))[:, main].T.astype(std.dtype) @ components
                std[which == number] = np.sqrt(deviation**2 + squared_norms(fields.T))
        return std


def expand_fit(basis: Basis, fit: Fit) -> tuple[NDArray, ErrorBars]:
    """Give the components with the mean as a last row, (k + 1, m), and the error bars.

    A residual is formed as a snapshot minus its prediction, so it includes what the
    basis leaves out.
    """
    k = len(fit.directions)
    require_room(basis.fields, k)
    if len(fit.rows) > MAX_ROWS:
        kept = evenly(len(fit.rows), MAX_ROWS)
        fit = Fit(fit.directions, fit.rows[kept], fit.residuals[kept])
    predicted = basis.small.coordinates[fit.rows] - fit.residuals
    sketch = row_sketch(fit.residuals) / np.sqrt(len(fit.rows))
    snapshots = np.zeros((len(basis.rows), k + len(sketch)))
    np.add.at(snapshots[:, k:], fit.rows, sketch.T)

    def finish(sums: NDArray) -> NDArray:
        variance = np.einsum("ij,ij->j", sums[k:], sums[k:])
        return np.vstack([sums[:k], np.sqrt(variance)])

    expansion = basis.expand(np.vstack([fit.directions, -sketch @ predicted]), snapshots.T, finish)
    # No prediction is closer than the rounding of the fields' type.
    rounding = np.finfo(expansion.dtype).eps * np.abs(basis.mean)
    deviation = np.hypot(expansion[k], rounding).astype(expansion.dtype)
    expansion[k] = basis.mean
    spread = np.hypot(np.sqrt(basis.variance), rounding).astype(expansion.dtype)

    # Cells are sampled by their variance, not their place, so that their order is of no account.
    moving = np.flatnonzero(basis.variance > 0)
    cells = moving[np.argsort(basis.variance[moving])][evenly(len(moving), SAMPLED_CELLS)]
    rows = np.argsort(fit.rows, kind="stable")[evenly(len(fit.rows), SAMPLED_ROWS)]
    sample = basis.fields.take(cells) - basis.mean[cells]
    residuals = sample[fit.rows[rows]] - predicted[rows] @ basis.modes_at(cells, sample)
    return expansion, ErrorBars(deviation, spread, tail_quantiles(residuals))
