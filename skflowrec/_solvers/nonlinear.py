"""Nonlinear least squares for sensors that are any function of the field."""

from collections.abc import Callable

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
    a local minimum.
    """
    nearest = cdist(readings / scale, known[0] / scale).argmin(axis=1)
    starts = known[1][nearest]
    if not known[1].any():
        return starts
    unit = np.sqrt(np.mean(known[1] ** 2))
    penalty = np.sqrt(alpha) * np.eye(starts.shape[1])
    # The step is wide enough for an operator that computes in float32.
    step = 1e-4 * unit
    stencil = step * np.eye(len(penalty) + 1, len(penalty))

    def misfit(v: NDArray, row: NDArray) -> NDArray:
        return np.r_[(measure(v[None])[0] - row) / scale, penalty @ v]

    def jacobian(v: NDArray, row: NDArray) -> NDArray:
        nearby = measure(v + stencil) / scale
        return np.vstack([(nearby[:-1] - nearby[-1]).T / step, penalty])

    return np.array(
        [
            least_squares(
                misfit,
                start,
                jacobian,
                x_scale=unit,
                ftol=1e-6,
                gtol=None,
                max_nfev=30,
                args=(row,),
            ).x
            for start, row in zip(starts, readings, strict=True)
        ]
    )
