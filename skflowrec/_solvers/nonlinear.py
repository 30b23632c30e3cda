"""Nonlinear least squares for sensors that are any function of the field."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.spatial.distance import cdist


def invert(
    measure: Callable[[NDArray], NDArray],
    readings: NDArray,
    known: tuple[NDArray, NDArray],
    scale: NDArray,
    alpha: float,
) -> NDArray:
    """Minimise ``|(s - measure(v)) / scale|^2 + alpha |v|^2`` for each row s of readings.

    `measure` maps coefficients (b, k) to readings (b, p). `known` has the readings and
    coefficients of the training snapshots: each search starts from the nearest, and finds
    a local minimum. With more modes than sensors there are many, and it finds one near the
    start, moving each mode in proportion to its amplitude.
    """
    nearest = cdist(readings / scale, known[0] / scale).argmin(axis=1)
    starts = known[1][nearest]
    if not known[1].any():
        return starts
    amplitude = np.sqrt(np.mean(known[1] ** 2, axis=0))
    penalty = np.sqrt(alpha) * np.eye(len(amplitude))
    # A faint pull towards the start settles the directions that no sensor sees.
    anchor = 1e-5 * np.linalg.norm((known[0] / scale).std(axis=0)) * np.diag(1 / amplitude)
    # The step is wide enough for an operator that computes in float32.
    step = 1e-4 * amplitude.max()
    stencil = step * np.eye(len(penalty) + 1, len(penalty))

    def misfit(v: NDArray, row: NDArray, start: NDArray) -> NDArray:
        return np.r_[(measure(v[None])[0] - row) / scale, penalty @ v, anchor @ (v - start)]

    def jacobian(v: NDArray, *_: NDArray) -> NDArray:
        nearby = measure(v + stencil) / scale
        return np.vstack([(nearby[:-1] - nearby[-1]).T / step, penalty, anchor])

    solve = partial(
        least_squares, misfit, jac=jacobian, x_scale=amplitude, ftol=1e-4, gtol=None, max_nfev=30
    )
    return np.array([solve(v, args=(row, v)).x for v, row in zip(starts, readings, strict=True)])
