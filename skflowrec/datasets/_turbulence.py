"""Forced two-dimensional turbulence."""

from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import signal
from sklearn.utils import Bunch, check_random_state, check_scalar

from .._support.resources import require_memory
from ._spectral import PeriodicFlow

FORCED_WAVENUMBER, DRAG = 4, 0.1
INTERVAL, SPIN_UP = 0.05, 200
FINEST = 128


def make_turbulence(n_snapshots: int = 400, size: int = 64, random_state: Any = 0) -> Bunch:
    """Simulate Kolmogorov flow: two-dimensional turbulence driven by a steady shear force.

    The box is periodic with side 2 pi; the force is ``sin(4 y)`` along x, against a drag of
    0.1. The viscosity falls as the grid grows, so that the smallest eddies stay resolved.
    The flow is chaotic: the same seed gives the same snapshots on the same machine.

    Parameters
    ----------
    n_snapshots : int, default=400
        The number of snapshots, 0.05 time units apart. An eddy turns in about one unit.
    size : int, default=64
        Cells along each side. The flow is simulated on 32 to 128 cells a side, and
        Fourier-interpolated to any other size.
    random_state : int, RandomState or None, default=0
        The seed of the initial state.

    Returns
    -------
    Bunch
        The vorticity `fields` (n_snapshots, size, size) in float32, and the coordinates
        `time`, `x` and `y` of its axes.

    Examples
    --------
    >>> from skflowrec.datasets import make_turbulence
    >>> make_turbulence(n_snapshots=10, size=32).fields.shape
    (10, 32, 32)
    """
    check_scalar(n_snapshots, "n_snapshots", Integral, min_val=1)
    check_scalar(size, "size", Integral, min_val=2)
    require_memory(4 * n_snapshots * size**2, "The snapshots", "Ask for fewer or smaller ones.")
    cells = min(max(size, 32), FINEST)
    spacing = 2 * np.pi / cells
    shear = np.sin(FORCED_WAVENUMBER * spacing * np.arange(cells))

    def force(u: NDArray, v: NDArray) -> tuple[NDArray, NDArray]:
        return shear - DRAG * u, -DRAG * v

    flow = PeriodicFlow((cells, cells), spacing, 0.02 * (32 / cells) ** 1.5, force)
    start = check_random_state(random_state).standard_normal((cells, cells)) * cells / 8
    frames = flow.evolve(start - start.mean(), INTERVAL, substeps=1 + cells // 32)
    fields = np.empty((n_snapshots, size, size), np.float32)
    for field, frame in zip(fields, islice(frames, SPIN_UP, None), strict=False):
        field[:] = signal.resample(signal.resample(frame, size, axis=0), size, axis=1)
    axis = 2 * np.pi * np.arange(size) / size
    return Bunch(fields=fields, time=INTERVAL * np.arange(n_snapshots), x=axis, y=axis.copy())
