"""The cylinder wake that ships with the package."""

from importlib.resources import files

import numpy as np
from sklearn.utils import Bunch


def load_cylinder_wake() -> Bunch:
    """Load the vorticity behind a cylinder at a Reynolds number of 100.

    The 151 snapshots cover five periods of shedding. Lengths are in diameters, and
    times in diameters over the free-stream speed. They come from a Fourier solver with
    a penalised body (``python -m skflowrec.datasets._simulate_wake``), and are stored as
    32 modes, to a relative error of 1e-4.

    Returns
    -------
    Bunch
        `fields` (151, 225, 101) in float32, NaN inside the cylinder; the coordinates
        `time`, `x` and `y` of its axes; and the mask `body` (225, 101).

    Examples
    --------
    >>> from skflowrec.datasets import load_cylinder_wake
    >>> load_cylinder_wake().fields.shape
    (151, 225, 101)
    """
    with (files(__package__) / "cylinder_wake.npz").open("rb") as file, np.load(file) as stored:
        time, x, y = stored["time"], stored["x"], stored["y"]
        fields = np.tensordot(stored["amplitudes"], stored["modes"], 1).astype(np.float32)
    body = np.hypot(x[:, None], y) < 0.5
    fields[:, body] = np.nan
    return Bunch(fields=fields, time=time, x=x, y=y, body=body)
