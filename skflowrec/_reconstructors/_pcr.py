"""POD reconstruction with a hard threshold on the modes."""

from numbers import Integral
from typing import Any, ClassVar

import numpy as np

from .._solvers.gappy import Gappy
from .._support.estimators import AUTO, at_least
from ._modal import ModalReconstructor
from ._reduced import Fit, Reduced


class PCRReconstructor(ModalReconstructor):
    """Least squares on the leading modes alone: principal component regression.

    The coefficients v of the first k modes minimise ``|s - P v|^2``, where P is how the
    sensors see the modes. The choice of k is the only regularisation.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The hard threshold k; 0 gives the mean field. "auto" tries up to one mode a sensor.
    operator : array-like or sparse matrix of shape (n_sensors, n_cells), default=None
        The matrix from a flat field to its readings. None learns P from the data.
    {parameters}

    Attributes
    ----------
    n_components_ : int
        The number of modes used. They are `components_`, and are orthonormal.
    sensor_scale_ : ndarray of shape (n_sensors,)
        What the readings are divided by. Only "auto" tries other scales than one.
    {attributes}

    Examples
    --------
    >>> from skflowrec import PCRReconstructor, RandomSensors
    >>> from skflowrec.datasets import load_cylinder_wake
    >>> fields = load_cylinder_wake().fields
    >>> readings = RandomSensors(20).fit_transform(fields)
    >>> PCRReconstructor(n_components=4).fit(readings, fields).components_.shape
    (4, 225, 101)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **ModalReconstructor._parameter_constraints,
        "n_components": [AUTO, at_least(Integral, 0)],
        "operator": [None, "array-like", "sparse matrix"],
    }

    def __init__(
        self,
        n_components: int | str = "auto",
        operator: Any = None,
        *,
        cv: Any = 5,
        cell_weights: Any = None,
        noise_std: Any = None,
    ) -> None:
        self.n_components = n_components
        self.operator = operator
        self.cv = cv
        self.cell_weights = cell_weights
        self.noise_std = noise_std

    def _problem(self) -> Gappy:
        return Gappy(self.n_components_, 0.0, self.sensor_scale_)

    def _fit_map(self, data: Reduced) -> Fit:
        ranks = self._ranks(data, most=data.readings.shape[1])
        sensed = self._sensed(data)
        best = self._tune(data, sensed, Gappy(None, 0.0, np.ones(0)), ranks, tune_alpha=False)
        self.n_components_, self.sensor_scale_ = best.rank or 0, best.scale
        return self._solve(data, sensed)
