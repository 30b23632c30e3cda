"""Surrogates from uncertain parameters to whole time series."""

from dataclasses import replace
from functools import cache
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils._param_validation import StrOptions

from .._basis.basis import Basis, CellBasis
from .._basis.spectrum import principal_axes
from .._layout.fields import Fields
from .._solvers.kernels import Kernel, descend, tune_kernel
from .._solvers.kronecker import TimeCovariance
from .._solvers.ridge import Ridge
from .._support.estimators import AUTO, at_least
from ._base import Reconstructor
from ._gaussian_process import GaussianProcessReconstructor
from ._reduced import Fit, Reduced


class TimeSeriesSurrogate(Reconstructor):
    """Predict a time series from uncertain parameters, coupling its times in one of four ways.

    X holds the parameters of each member of an ensemble, and y its series, one a row, at
    equally spaced times. Each coupling is in its textbook form. The held-out errors keep the
    modes, the autoregression and the tuned values as fitted on all the members.

    Parameters
    ----------
    estimator : GaussianProcessReconstructor or PolynomialChaosReconstructor
        The surrogate of one number. Each copy of it tunes itself, by its own `cv`.
    coupling : {"low_rank", "uncoupled", "autoregressive", "global"}, default="low_rank"
        "uncoupled" has one surrogate for each time, and "low_rank" one for each principal
        mode of the series. "autoregressive" regresses each time on those before it, and has
        a surrogate for what is left. "global" is one Gaussian process over parameters and
        time, with a product kernel, tuned by leaving out whole members.
    n_components : int or "auto", default="auto"
        The modes of "low_rank". "auto" leaves out a hundred-millionth of the variance.
    order : int, default=2
        The earlier times that "autoregressive" looks at.
    {parameters}

    Attributes
    ----------
    estimators_ : list of estimators
        The fitted surrogates, by time or by mode; none for "global".
    n_components_ : int
        The number of `components_`: the modes for "low_rank", otherwise the times.
    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from skflowrec import GaussianProcessReconstructor, TimeSeriesSurrogate
    >>> speed = np.linspace(1, 2, 20)[:, None]
    >>> series = np.sin(speed * np.linspace(0, 5, 30))
    >>> model = TimeSeriesSurrogate(GaussianProcessReconstructor()).fit(speed, series)
    >>> bool(np.allclose(model.predict([[1.5]]), np.sin(1.5 * np.linspace(0, 5, 30)), atol=1e-3))
    True
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **Reconstructor._parameter_constraints,
        "estimator": [Reconstructor],
        "coupling": [StrOptions({"uncoupled", "low_rank", "autoregressive", "global"})],
        "n_components": [AUTO, at_least(Integral, 1)],
        "order": [at_least(Integral, 1)],
    }

    def __init__(
        self,
        estimator: Any,
        coupling: str = "low_rank",
        *,
        n_components: int | str = "auto",
        order: int = 2,
        cv: Any = 5,
        cell_weights: Any = None,
        noise_std: Any = None,
    ) -> None:
        self.estimator = estimator
        self.coupling = coupling
        self.n_components = n_components
        self.order = order
        self.cv = cv
        self.cell_weights = cell_weights
        self.noise_std = noise_std

    def _decompose(self, fields: Fields, precision: str | None = None) -> Basis:
        return CellBasis.of(super()._decompose(fields, "float64"))

    def _fit_map(self, data: Reduced) -> Fit:
        series = data.coordinates
        self.estimators_: list[Any] = []
        self.directions_, self.echoes_ = np.eye(series.shape[1]), np.zeros((series.shape[1], 0))
        if self.coupling == "global":
            self._fit_global(data)
        else:
            if self.coupling == "low_rank":
                self.directions_ = self._modes(series)
            elif self.coupling == "autoregressive":
                self.echoes_ = _autoregression(series, self.order)
            targets = self._targets(series).T
            self.estimators_ = [clone(self.estimator).fit(data.readings, t) for t in targets]
        self.n_components_ = len(self.directions_)
        return Fit(self.directions_, data.folds.rows, self._held_out(data))

    def _modes(self, series: NDArray) -> NDArray:
        energy, axes = principal_axes(series)
        if self.n_components == "auto":
            return axes.T[np.cumsum(energy[::-1])[::-1] > 1e-8 * energy.sum()]
        return axes.T[: int(self.n_components)]

    def _targets(self, series: NDArray) -> NDArray:
        """Give what the surrogates learn: modal coefficients, or what the past leaves over."""
        targets = series @ self.directions_.T
        for lag, echo in enumerate(self.echoes_.T, start=1):
            targets[:, lag:] -= echo[lag:] * series[:, :-lag]
        return targets

    def _unroll(self, columns: list[NDArray], n_rows: int) -> NDArray:
        """Undo the autoregression of `_targets`, step by step."""
        values = np.column_stack([np.empty((n_rows, 0)), *columns])
        for time in range(1, values.shape[1] if self.echoes_.size else 0):
            past = values[:, time - 1 :: -1][:, : self.order]
            values[:, time] += past @ self.echoes_[time, : past.shape[1]]
        return values

    def _coefficients(self, readings: NDArray) -> NDArray:
        if self.coupling == "global":
            return self._kernel()(readings, self.centres_) @ self.weights_ + self.intercept_
        columns = [model._mean_rows(readings, slice(None)) for model in self.estimators_]
        return self._unroll(columns, len(readings))

    def _held_out(self, data: Reduced) -> NDArray:
        series, rows = data.coordinates, data.folds.rows
        if self.coupling == "global":
            ridge = Ridge.of_kernel(self._kernel()(data.readings, data.readings))
            return self._time_covariance().residuals(ridge, series, data.folds, self.alpha_)
        columns = [
            model._held_out(replace(data, coordinates=target[:, None] - target.mean()))
            for model, target in zip(self.estimators_, self._targets(series).T, strict=True)
        ]
        missed = self._unroll(columns, len(rows)) - series[rows] @ self.directions_.T
        return series[rows] + missed @ self.directions_

    def _kernel(self) -> Kernel:
        return Kernel(self.nu_, self.length_scale_, self.sensor_scale_)

    def _time_covariance(self) -> TimeCovariance:
        return TimeCovariance.of(len(self.directions_), self.nu_, self.time_scale_)

    def _fit_global(self, data: Reduced) -> None:
        process, series = self.estimator, data.coordinates
        if not isinstance(process, GaussianProcessReconstructor) or process.kernel == "linear":
            raise ValueError(
                'coupling="global" needs a GaussianProcessReconstructor with the rbf or matern '
                f"kernel, not {process!r}."
            )
        process._validate_params()
        smoothness, length, scales = process._search_space(data.readings)

        @cache
        def in_time(nu: float, power: float) -> TimeCovariance:
            return TimeCovariance.of(series.shape[1], nu, 4 * 2**power)

        def tuned(ridge: Ridge, time: TimeCovariance) -> tuple[float, float]:
            alphas = ridge.alphas(2) if process.alpha == "auto" else np.array([process.alpha])
            errors = time.loo_error(ridge, series, alphas)
            return errors.min(), alphas[errors.argmin()]

        def search(nu: float) -> tuple[float, Kernel]:
            return tune_kernel(
                data.readings, lambda r: tuned(r, in_time(nu, 0.0))[0], [nu], length, scales
            )

        kernel = min(map(search, smoothness), key=lambda found: found[0])[1]
        covariance = kernel(data.readings, data.readings)
        ridge = Ridge.of_kernel(covariance)
        power = descend(lambda power: tuned(ridge, in_time(kernel.nu, power))[0])
        self.nu_, self.length_scale_, self.sensor_scale_ = kernel.nu, kernel.length, kernel.scale
        self.time_scale_, self.centres_ = 4 * 2**power, data.readings
        self.alpha_ = float(tuned(ridge, in_time(kernel.nu, power))[1])
        self.weights_ = in_time(kernel.nu, power).weights(ridge, series, self.alpha_)
        self.intercept_ = series.mean(axis=0) - covariance.mean(axis=0) @ self.weights_


def _autoregression(series: NDArray, order: int) -> NDArray:
    """Regress each time on the `order` before it, over the members; give (T, order), by lag."""
    series, echoes = series - series.mean(axis=0), np.zeros((series.shape[1], order))
    for time in range(1, series.shape[1]):
        past = series[:, time - 1 :: -1][:, :order]
        # Nearly equal lags would get large weights of opposite sign, and amplify errors.
        echoes[time, : past.shape[1]] = np.linalg.lstsq(past, series[:, time], rcond=1e-3)[0]
    return echoes
