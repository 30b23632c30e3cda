"""Gappy POD with a ridge, LASSO or elastic-net penalty, or with nonlinear sensors."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils._param_validation import Interval

from .._solvers.gappy import Gappy
from .._support.estimators import AUTO, at_least
from ._modal import ModalReconstructor
from ._nonlinear import NonlinearSensors, reconstruct
from ._reduced import Fit, Reduced


class GappyPOD(ModalReconstructor):
    """Penalised least squares on the leading modes.

    The coefficients v of k modes minimise
    ``|s - P v|^2 + alpha ((1 - l1_ratio) |v|^2 + 2 l1_ratio |v|_1)``, where P is how the
    sensors see the modes. Plain gappy POD is ``GappyPOD(n_components=n_sensors, alpha=0)``.

    Parameters
    ----------
    n_components : int or "auto", default="auto"
        The number of modes; 0 gives the mean field. "auto" tries up to two modes a sensor,
        and more for a function as `operator`.
    alpha : float or "auto", default="auto"
        The penalty. A number applies to the raw readings; "auto" also tries scaled ones.
    l1_ratio : float, default=0.0
        0 is ridge, 1 is the LASSO, and between them lies the elastic net. Above 0, each
        row is solved by least-angle regression.
    operator : array-like, sparse matrix or callable, default=None
        A matrix (n_sensors, n_cells) from a flat field to its readings, or a function from
        fields (n, ...) to readings (n, n_sensors). With a function each row is a nonlinear
        least-squares problem, started from the nearest training snapshot, and the penalty
        is ridge. None learns P from the data.
    {parameters}

    Attributes
    ----------
    n_components_ : int
        The number of modes used. They are `components_`, and are orthonormal.
    alpha_ : float
        The penalty used.
    sensor_scale_ : ndarray of shape (n_sensors,)
        What the readings are divided by; infinite for a sensor that was constant.
    {attributes}

    Examples
    --------
    >>> from skflowrec import GappyPOD, RandomSensors
    >>> from skflowrec.datasets import load_cylinder_wake
    >>> fields = load_cylinder_wake().fields
    >>> readings = RandomSensors(20).fit_transform(fields)
    >>> model = GappyPOD().fit(readings[:100], fields[:100])
    >>> model.score(readings[100:], fields[100:]) > 0.99
    True
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **ModalReconstructor._parameter_constraints,
        "n_components": [AUTO, at_least(Integral, 0)],
        "alpha": [AUTO, at_least(Real, 0)],
        "l1_ratio": [Interval(Real, 0, 1, closed="both")],
        "operator": [None, "array-like", "sparse matrix", callable],
    }

    def __init__(
        self,
        n_components: int | str = "auto",
        alpha: float | str = "auto",
        l1_ratio: float = 0.0,
        operator: Any = None,
        *,
        cv: Any = 5,
        cell_weights: Any = None,
        noise_std: Any = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.operator = operator
        self.cv = cv
        self.cell_weights = cell_weights
        self.noise_std = noise_std

    def _problem(self) -> Gappy:
        return Gappy(self.n_components_, self.alpha_, self.sensor_scale_, self.l1_ratio)

    def _fit_map(self, data: Reduced) -> Fit:
        p, tune_alpha = data.readings.shape[1], self.alpha == "auto"
        start = Gappy(None, 0.0 if tune_alpha else float(self.alpha), np.ones(p), self.l1_ratio)
        if not callable(self.operator):
            ranks = self._ranks(data, most=2 * p if self.alpha else p)
            sensed = self._sensed(data)
            self._keep(self._tune(data, sensed, start, ranks, tune_alpha))
            return self._solve(data, sensed)
        if self.l1_ratio:
            raise ValueError("With a function as operator the penalty is ridge: set l1_ratio=0.")
        sensors = NonlinearSensors(self.operator, data)
        self._keep(sensors.tune(start, self._ranks(data, most=max(4 * p, 32)), tune_alpha))
        self.starts_ = data.readings, data.coordinates[:, : self.n_components_].copy()
        directions = np.eye(self.n_components_, data.coordinates.shape[1])
        folds = data.folds.thin(50)
        return Fit(directions, folds.rows, sensors.held_out(self._problem(), folds))

    def _keep(self, best: Gappy) -> None:
        self.n_components_, self.alpha_, self.sensor_scale_ = best.rank or 0, best.alpha, best.scale

    def _coefficients(self, readings: NDArray) -> NDArray:
        if not callable(self.operator):
            return super()._coefficients(readings)
        problem = self._problem()
        return reconstruct(
            self.operator, self.layout_, self.expansion_, problem, self.starts_, readings
        )

    def _held_out(self, data: Reduced) -> NDArray:
        if not callable(self.operator):
            return super()._held_out(data)
        return NonlinearSensors(self.operator, data).held_out(self._problem(), data.folds)
