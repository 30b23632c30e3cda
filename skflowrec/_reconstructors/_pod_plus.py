"""Ridge on all the modes, through a learned map from coefficients to readings."""

from numbers import Real
from typing import Any, ClassVar

from numpy.typing import NDArray
from sklearn.utils._param_validation import Interval, StrOptions

from .._solvers.gappy import Gappy
from .._solvers.ridge import Ridge, factor_readout, squared_norms, tune_ridge
from .._solvers.scaling import raw_scale
from .._support.cache import memoize
from .._support.estimators import AUTO, at_least
from ._modal import ModalReconstructor
from ._reduced import Fit, Reduced

# A search over alpha factors the same readings for each candidate.
_factor = memoize(Ridge.of_features)


class PODPlus(ModalReconstructor):
    """The best linear reconstruction: all the modes, a learned sensor map, and ridge.

    With P the least-squares map from the modes' coefficients to the readings, the
    coefficients v minimise ``|s - P v|^2 + alpha |v / a|^2``. Exact; after the basis it
    costs O(n p r), and the model is one matrix of at most p fields.

    Parameters
    ----------
    alpha : float or "auto", default="auto"
        The penalty. A number applies to the raw readings; "auto" also tries scaled ones.
    prior : {"variance", "uniform"}, default="variance"
        "variance" is ridge regression from readings to fields, which at full rank takes
        each mode's singular value for a. "uniform" takes a = 1, as the paper writes it.
    sparsity : float, default=0.0
        Above 0, P is learned by the LASSO, so that each sensor sees few modes. It is the
        share, below 1, of the penalty at which a sensor would see none.
    {parameters}

    Attributes
    ----------
    alpha_ : float
        The penalty used.
    sensor_scale_ : ndarray of shape (n_sensors,)
        What the readings are divided by; infinite for a sensor that was constant.
    design_ : ndarray of shape (n_sensors, k)
        The matrix from v / a to the scaled readings. With `sparsity`, or the uniform
        prior, its columns are the modes; otherwise they are rotated into at most p.
    {attributes}

    Examples
    --------
    >>> from skflowrec import PODPlus, RandomSensors
    >>> from skflowrec.datasets import load_cylinder_wake
    >>> fields = load_cylinder_wake().fields
    >>> readings = RandomSensors(20).fit_transform(fields)
    >>> model = PODPlus().fit(readings[:100], fields[:100])
    >>> model.predict(readings[100:]).shape
    (51, 225, 101)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **ModalReconstructor._parameter_constraints,
        "alpha": [AUTO, at_least(Real, 0)],
        "prior": [StrOptions({"variance", "uniform"})],
        "sparsity": [Interval(Real, 0, 1, closed="left")],
    }

    def __init__(
        self,
        alpha: float | str = "auto",
        prior: str = "variance",
        *,
        sparsity: float = 0.0,
        cv: Any = 5,
        cell_weights: Any = None,
        noise_std: Any = None,
    ) -> None:
        self.alpha = alpha
        self.prior = prior
        self.sparsity = sparsity
        self.cv = cv
        self.cell_weights = cell_weights
        self.noise_std = noise_std

    @property
    def _is_plain_ridge(self) -> bool:
        return self.prior == "variance" and not self.sparsity

    def _problem(self) -> Gappy:
        by_energy = self.prior == "variance"
        return Gappy(None, self.alpha_, self.sensor_scale_, 0.0, self.sparsity, by_energy)

    def _fit_map(self, data: Reduced) -> Fit:
        tune_alpha = self.alpha == "auto"
        self.alpha_ = 0.0 if tune_alpha else float(self.alpha)
        self.sensor_scale_ = raw_scale(data.readings)
        if not self._is_plain_ridge:
            best = self._tune(data, data.readings, self._problem(), [None], tune_alpha)
            self.sensor_scale_, self.alpha_ = best.scale, best.alpha
            return self._solve(data, data.readings)
        if tune_alpha:
            self.sensor_scale_, self.alpha_ = tune_ridge(
                data.readings, data.coordinates, data.folds
            )
        ridge = _factor(data.readings / self.sensor_scale_)
        weights = ridge.weights(data.coordinates, self.alpha_) / self.sensor_scale_[:, None]
        self.gain_, directions = factor_readout(weights)
        self.offset_, self.design_ = data.readings.mean(axis=0), ridge.right.T * ridge.singular
        residuals = ridge.residuals(data.coordinates, data.folds, self.alpha_)
        return Fit(directions, data.folds.rows, residuals)

    def _held_out(self, data: Reduced) -> NDArray:
        if not self._is_plain_ridge:
            return super()._held_out(data)
        ridge = _factor(data.readings / self.sensor_scale_)
        return ridge.residuals(data.coordinates, data.folds, self.alpha_)

    def _held_out_errors(self, data: Reduced) -> NDArray:
        if not self._is_plain_ridge:
            return super()._held_out_errors(data)
        return squared_norms(self._held_out(data))
