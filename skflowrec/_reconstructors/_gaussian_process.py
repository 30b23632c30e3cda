"""Gaussian-process regression from readings to fields."""

import copy
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils._param_validation import Interval, Options, StrOptions

from .._basis.spectrum import eigenpairs
from .._solvers.folds import evenly
from .._solvers.kernels import Kernel, tune_kernel
from .._solvers.ridge import Ridge, condense, tune_ridge
from .._solvers.scaling import candidate_scales, first_good, raw_scale
from .._support.estimators import AUTO, at_least
from ._features import FeatureReconstructor
from ._reduced import Fit, Reduced

EXACT_ROWS, INDUCING_POINTS, TUNING_ROWS = 3000, 1000, 750


class GaussianProcessReconstructor(FeatureReconstructor):
    """The mean of a Gaussian process over the readings, with a constant prior mean.

    This is kernel ridge regression with an intercept, tuned on held-out error through the
    hat matrix. It is exact up to 3,000 snapshots, at O(n^3). Longer records use 1,000 of
    their rows as inducing points, at O(n). The kernel is searched on at most 750 rows.

    Parameters
    ----------
    kernel : {"auto", "rbf", "matern", "linear"}, default="auto"
        The covariance: squared-exponential, Matérn, or the dot product.
    length_scale : float or "auto", default="auto"
        The kernel's reach. A number applies to the raw readings; "auto" also tries
        scaled ones.
    alpha : float or "auto", default="auto"
        The variance of the noise over that of the kernel. "auto" also drops the last modes
        of a large model, up to a thousandth of the squared error.
    nu : {1.5, 0.5, 2.5}, default=1.5
        The smoothness of the Matérn kernel.
    {parameters}

    Attributes
    ----------
    kernel_ : str
        The kernel used.
    length_scale_ : float
        Its reach, on the scaled readings. The linear kernel has none, and reports 1.
    alpha_ : float
        The penalty used.
    sensor_scale_ : ndarray of shape (n_sensors,)
        What the readings are divided by; infinite for a sensor that was constant.
    {attributes}

    Examples
    --------
    >>> from skflowrec import GaussianProcessReconstructor, RandomSensors, nfe
    >>> from skflowrec.datasets import load_cylinder_wake
    >>> fields = load_cylinder_wake().fields
    >>> readings = RandomSensors(5).fit_transform(fields)
    >>> model = GaussianProcessReconstructor().fit(readings[:100], fields[:100])
    >>> nfe(fields[100:], model.predict(readings[100:]), model.mean_) < 0.01
    True
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **FeatureReconstructor._parameter_constraints,
        "kernel": [StrOptions({"auto", "rbf", "matern", "linear"})],
        "length_scale": [AUTO, Interval(Real, 0, None, closed="neither")],
        "alpha": [AUTO, at_least(Real, 0)],
        "nu": [Options(Real, {0.5, 1.5, 2.5})],
    }

    def __init__(
        self,
        kernel: str = "auto",
        length_scale: float | str = "auto",
        alpha: float | str = "auto",
        *,
        nu: float = 1.5,
        cv: Any = 5,
        cell_weights: Any = None,
        noise_std: Any = None,
    ) -> None:
        self.kernel = kernel
        self.length_scale = length_scale
        self.alpha = alpha
        self.nu = nu
        self.cv = cv
        self.cell_weights = cell_weights
        self.noise_std = noise_std

    def _search_space(self, readings: NDArray) -> tuple[list[float], float | None, list[NDArray]]:
        """Give the smoothnesses, the length if it is fixed, and the scales for `tune_kernel`."""
        smoothness = {"rbf": [np.inf], "matern": [self.nu]}.get(self.kernel, [self.nu, np.inf])
        if self.length_scale == "auto":
            # A kernel sees only the loudest of raw sensors, so the floored scale goes first.
            raw, *others = candidate_scales(readings)
            return smoothness, None, [*others[:1], raw, *others[1:]]
        return smoothness, float(self.length_scale), [raw_scale(readings)]

    def _choose_kernel(self, data: Reduced) -> None:
        part = data.restrict(evenly(len(data.readings), TUNING_ROWS))
        targets, scale = condense(part.coordinates), raw_scale(data.readings)

        def error(ridge: Ridge) -> float:
            return ridge.tune(targets, part.folds, self._given_alpha)[0]

        trials = []
        if self.kernel in ("auto", "linear"):
            if self.alpha == "auto":
                scale = tune_ridge(part.readings, targets, part.folds)[0]
            trials.append((error(Ridge.of_features(part.readings / scale)), "linear", 1.0, scale))
        if self.kernel != "linear":
            least, kernel = tune_kernel(part.readings, error, *self._search_space(data.readings))
            name = "rbf" if kernel.nu == np.inf else "matern"
            trials.append((least, name, kernel.length, kernel.scale))
        best = trials[first_good([trial[0] for trial in trials])]
        _, self.kernel_, self.length_scale_, self.sensor_scale_ = best

    def _covariance(self, readings: NDArray) -> NDArray:
        nu = np.inf if self.kernel_ == "rbf" else self.nu
        return Kernel(nu, self.length_scale_, self.sensor_scale_)(readings, self.centres_)

    def _features(self, readings: NDArray) -> NDArray:
        if self.kernel_ == "linear":
            return readings / self.sensor_scale_
        covariance = self._covariance(readings)
        return covariance if self.whitening_ is None else covariance @ self.whitening_

    def _factor(self, features: NDArray) -> Ridge:
        is_exact = self.kernel_ != "linear" and self.whitening_ is None
        return Ridge.of_kernel(features) if is_exact else Ridge.of_features(features)

    def _fit_map(self, data: Reduced) -> Fit:
        self._choose_kernel(data)
        self._set_centres(data.readings)
        return self._solve(data)

    def _set_centres(self, readings: NDArray) -> None:
        self.centres_, self.whitening_ = readings, None
        if len(readings) > EXACT_ROWS:
            self.centres_ = readings[evenly(len(readings), INDUCING_POINTS)]
            values, vectors = eigenpairs(self._covariance(self.centres_))
            self.whitening_ = vectors / np.sqrt(values)

    def _held_out(self, data: Reduced) -> NDArray:
        # The rows may be others than the centres: incomplete ones are back, or in a new order.
        model = copy.copy(self)
        model._set_centres(data.readings)
        return FeatureReconstructor._held_out(model, data)
