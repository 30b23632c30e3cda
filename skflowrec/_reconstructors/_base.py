"""What all reconstructors share: layout, basis, missing readings, prediction and error bars."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from .._basis.basis import Basis, require_room
from .._basis.pod import decompose
from .._layout.blocks import Cells, Sums, map_rows
from .._layout.fields import Fields, read_fields
from .._layout.grid import Layout
from .._layout.readings import Readings, check_paired, checked, read_readings
from .._layout.sums import cell_sums
from .._layout.values import check_sentinels
from .._solvers.folds import Folds, evenly
from .._solvers.ridge import squared_norms
from .._solvers.sensor_model import MAX_ROWS, SensorModel, fit_sensor_model, matched_noise
from .._support.estimators import atomic
from ._error_bars import expand_fit
from ._inputs import check_sensors, noise_levels, record_sensors
from ._reduced import Fit, Reduced, best_read, make_folds

PARAMETERS = """cv : int, "loo", splitter or list of splits, default=5
        The rows held out for tuning, `cv_error_` and the error bars. A number gives
        contiguous blocks, which is right for times outside the training record. "loo"
        is right for filling in between snapshots, and for independent samples.
    cell_weights : array-like, DataArray or dict of them, default=None
        Areas or volumes of the cells, broadcast over the grid.
    noise_std : float or array-like of shape (n_sensors,), default=None
        Deviation of the noise that real sensors add to readings like the training ones.
        A Series, DataArray or dict is matched to the sensors' names."""

ATTRIBUTES = """cv_error_ : float
        The NFE on held-out rows.
    rows_ : ndarray of bool of shape (n_snapshots,)
        The snapshots used. Empty ones are left out, and so are those that lack readings
        if that clearly lowers the held-out error.
    n_features_in_ : int
        The number of sensors."""


class Reconstructor(RegressorMixin, BaseEstimator):
    """Base class: a method only maps readings to the coordinates of snapshots.

    It implements `_fit_map` and `_coefficients`, and `_held_out` if it has a faster way
    than refitting. In its docstring, ``{parameters}`` and ``{attributes}`` stand for those
    that all methods have. Fitted state is plain arrays and numbers, so that it can be saved.
    """

    cv: Any
    cell_weights: Any
    noise_std: Any
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "noise_std": [Real, "array-like", Mapping, None]
    }

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        text = cls.__doc__ or ""
        # From Python 3.13 docstrings lose their common indent.
        margin = "\n    " if "\n    ----" in text else "\n"
        for key, shared in {"{parameters}": PARAMETERS, "{attributes}": ATTRIBUTES}.items():
            text = text.replace(key, shared.replace("\n    ", margin))
        cls.__doc__ = text

    def _fit_map(self, data: Reduced) -> Fit:
        """Tune what is "auto", learn the map from readings to coefficients, and store it."""
        raise NotImplementedError

    def _coefficients(self, readings: NDArray) -> NDArray:
        """Give the coefficients (n, k) of complete float64 readings."""
        raise NotImplementedError

    def _held_out(self, data: Reduced) -> NDArray:
        """Give the residuals of `data.folds.rows`, from refits in reduced coordinates."""
        residuals = []
        for train, test in data.folds:
            train, model = np.sort(train), copy.copy(self)
            mean = data.coordinates[train].mean(axis=0)
            folds = data.folds.restrict(train) if data.folds.is_loo else Folds.blocks(len(train))
            part = Reduced(data.readings[train], data.coordinates[train] - mean, folds, data.basis)
            directions = model._fit_map(part).directions
            predicted = mean + model._coefficients(data.readings[test]) @ directions
            residuals.append(data.coordinates[test] - predicted)
        return np.vstack(residuals)

    def _held_out_errors(self, data: Reduced) -> NDArray:
        """Give the squared norms of `_held_out`."""
        return squared_norms(self._held_out(data))

    def _sensor_design(self) -> tuple[NDArray, NDArray, NDArray, float]:
        """Give the least-squares problem: scaled design (p, k), offset, scale and penalty."""
        raise ValueError(
            f'over="sensors" needs a linear least-squares problem, and {self!r} solves none.'
        )

    def _expected_components(self, n_snapshots: int, n_sensors: int) -> int:
        """Estimate the size of the model, so that one too large is refused before any work."""
        return min(n_snapshots, n_sensors)

    def _device(self) -> str:
        """Say where the Gram product is formed."""
        return "cpu"

    def _decompose(self, fields: Fields, precision: str | None = None) -> Basis:
        return decompose(fields, self.cell_weights, precision, self._device())

    @atomic
    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Learn to reconstruct fields from readings, tuning each parameter left at "auto".

        Parameters
        ----------
        X : array-like, DataFrame or DataArray of shape (n_snapshots, n_sensors)
            Readings; NaN or masked where a sensor gave none.
        y : array-like, DataArray or Dataset of shape (n_snapshots, ...)
            Fields; NaN or masked on land and in gaps. They may be dask or memory-mapped arrays.
        groups : array-like of shape (n_snapshots,), default=None
            The run of each snapshot, for a splitter such as `GroupKFold` as `cv`.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        readings, fields = self._read_pair(X, y)
        values, folds = readings.load(), make_folds(self.cv, len(fields), groups)
        check_sentinels(values)
        if np.isnan(values).all():
            raise ValueError("Every reading in X is NaN or masked: there is nothing to fit.")
        require_room(fields, self._expected_components(*values.shape))
        record_sensors(self, readings)
        basis, fit, judged = self._learn(values, folds, fields)
        if len(judged) < len(basis.rows):
            # Imputed readings can mislead the map, so the best-read rows get a trial alone.
            rival = copy.copy(self)
            if np.isscalar(self.cv):
                folds = make_folds(self.cv, len(judged)).spread(judged, len(fields))
            strict = rival._learn(values, folds, fields.select(judged))
            keeps_cells = np.array_equal(strict[0].sea, basis.sea)
            if keeps_cells and strict[1].mean_square() < 0.9 * fit.mean_square():
                self.__dict__, (basis, fit, _) = rival.__dict__, strict
        self.expansion_, self.error_bars_ = expand_fit(basis, fit)
        self.layout_, self.precision_ = fields.layout, basis.precision
        self.cell_weights_, self.rows_ = basis.weights, np.isin(np.arange(len(fields)), basis.rows)
        return self

    def _reduce(self, values: NDArray, folds: Folds, basis: Basis) -> tuple[Reduced, SensorModel]:
        """Give the small problem, with noise added and gaps imputed, and its sensor model."""
        values, coordinates = values[basis.rows], basis.small.coordinates
        if self.noise_std is not None:
            values += noise_levels(self) * matched_noise(values, coordinates)
        sensors, folds = fit_sensor_model(values), folds.restrict(basis.rows)
        return Reduced(sensors.impute(values), coordinates, folds, basis), sensors

    def _learn(
        self, values: NDArray, folds: Folds, fields: Fields, precision: str | None = None
    ) -> tuple[Basis, Fit, NDArray]:
        """Fit the map; also give the user's rows on which its accuracy is judged."""
        basis = self._decompose(fields, precision)
        data, sensors = self._reduce(values, folds, basis)
        self.sensor_model_ = copy.deepcopy(sensors)
        kept = evenly(len(data.readings), MAX_ROWS)
        self.reference_, self.reference_folds_ = data.readings[kept], data.folds.labels()[kept]
        judged = best_read(values[basis.rows], data.coordinates)
        fit = self._fit_map(data).among(judged)
        self.cv_error_ = fit.error(basis)
        if basis.is_too_coarse_for(self.cv_error_):
            return self._learn(values, folds, fields, "float64")
        return basis, fit, basis.rows[judged]

    @staticmethod
    def _read_pair(X: Any, y: Any, like: Layout | None = None) -> tuple[Readings, Fields]:
        fields = read_fields(y, "y", like)
        readings = read_readings(X, fields.layout.sample_dim)
        check_paired(readings, fields)
        return readings, fields

    def _read(self, X: Any) -> Readings:
        self._check_fitted()
        readings = read_readings(X, self.layout_.sample_dim)
        check_sensors(self, readings)
        return readings

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet: call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        return "expansion_" in vars(self)

    @property
    def mean_(self) -> Any:
        """The mean of the training fields, on their grid."""
        return self._read_only(-1)

    @property
    def components_(self) -> Any:
        """The fields that `predict_coefficients` weighs, of shape (n_components, ...)."""
        return self._read_only(slice(-1), dim="mode", role="mode")

    def _read_only(self, rows: int | slice, **labels: Any) -> Any:
        """Give rows of `expansion_` as fields through which the model cannot be changed."""
        self._check_fitted()
        view = self.expansion_[rows]
        view.flags.writeable = False
        return self.layout_.wrap(view, **labels)

    def predict_coefficients(self, X: Any) -> NDArray:
        """Give the weights of `components_` that are added to `mean_` in a prediction.

        Parameters
        ----------
        X : array-like, DataFrame or DataArray of shape (n_snapshots, n_sensors)
            Readings; NaN or masked where a sensor gave none.

        Returns
        -------
        ndarray of shape (n_snapshots, n_components)
            The coefficients.
        """
        return self._coefficients_of(self._read(X).load())

    def _coefficients_of(self, values: NDArray) -> NDArray:
        check_sentinels(values, self.reference_)
        missing = np.isnan(values)
        if not missing.any():
            return self._coefficients(values)
        coefficients = self._coefficients(self.sensor_model_.impute(values))
        coefficients[missing.all(axis=1)] = 0
        return coefficients

    def _weights_of(self, values: NDArray) -> NDArray:
        """Give the weights of the rows of `expansion_`, so that the mean costs no second pass."""
        weights = np.ones((len(values), len(self.expansion_)), self.expansion_.dtype)
        weights[:, :-1] = self._coefficients_of(values)
        return weights

    def _mean_rows(self, values: NDArray, cells: Cells) -> NDArray:
        return self._weights_of(checked(values)) @ self.expansion_[:, cells]

    def _std_rows(self, values: NDArray, cells: Cells) -> NDArray:
        missing, bars = np.isnan(checked(values)), self.error_bars_
        if not missing.any():
            return np.tile(bars.deviation[cells], (len(values), 1))
        sample = self.reference_[evenly(len(self.reference_), 128)]
        complete = self._coefficients(sample)

        def loss_without(dead: NDArray) -> NDArray:
            """Hide the same sensors in some training readings, and see what changes."""
            return self._coefficients_of(np.where(dead, np.nan, sample)) - complete

        return bars.widened(missing, loss_without, self.expansion_[:-1], cells)

    def _evaluate(self, X: Any, region: Any, with_std: bool) -> tuple[Callable, list[Any]]:
        """Give the predictions, and perhaps error bars, as matrices, and what wraps them."""
        readings = self._read(X)
        cells, layout = (
            (slice(None), self.layout_) if region is None else self.layout_.region(region)
        )
        functions = [self._mean_rows, self._std_rows][: 1 + with_std]
        matrices = [
            map_rows(partial(function, cells=cells), readings.values, layout.n_cells, layout.dtype)
            for function in functions
        ]
        return partial(layout.wrap, samples=readings.samples), matrices

    def predict(self, X: Any, return_std: bool = False, region: Any = None) -> Any:
        """Reconstruct a field from each row of readings.

        Parameters
        ----------
        X : array-like, DataFrame or DataArray of shape (n_snapshots, n_sensors)
            Readings; NaN or masked where a sensor gave none. Dask-backed readings give
            lazy fields.
        return_std : bool, default=False
            Whether to give each value's error bar too.
        region : index or dict, default=None
            The part of the grid to reconstruct: a NumPy index such as ``np.s_[10:20, :]``,
            a mask or, for labelled fields, a selection such as ``{"lat": slice(-5, 5)}``.

        Returns
        -------
        fields : array, DataArray or Dataset of shape (n_snapshots, ...)
            Of the kind and type of the training fields.
        std : array, DataArray or Dataset of shape (n_snapshots, ...)
            The root-mean-square error to expect, in the fields' units, if `return_std`.
        """
        wrap, (mean, *std) = self._evaluate(X, region, return_std)
        return (wrap(mean), wrap(*std, role="standard error")) if return_std else wrap(mean)

    def score(self, X: Any, y: Any) -> float:
        """Give R^2, pooled over the valid cells with their weights.

        Parameters
        ----------
        X : array-like, DataFrame or DataArray of shape (n_snapshots, n_sensors)
            Readings.
        y : array-like, DataArray or Dataset of shape (n_snapshots, ...)
            The true fields; gaps do not count.

        Returns
        -------
        float
            One minus the squared error over the variance of `y` about its own mean field.
            NaN for one snapshot, which has no variance.
        """
        error, variance, _ = self._sums_of_squares(X, y)
        if variance:
            return 1 - error / variance
        return float(not error) if len(self._read(X).values) > 1 else np.nan

    def _sums_of_squares(self, X: Any, y: Any) -> tuple[float, float, float]:
        """Give the weighted sums of squared errors, of squared fluctuations, and of ones."""
        rows = self._weights_of(self._read(X).load())
        fields = self._read_pair(X, y, self.layout_)[1]
        expansion, weights = self.expansion_, self.cell_weights_

        def visit(block: NDArray, cells: Cells) -> tuple[Sums, None]:
            sums = cell_sums(block, rows @ expansion[:, cells])
            return (sums.sum(axis=1) if weights is None else sums @ weights[cells],), None

        error, variance, count = fields.scan(visit, light=True)[0][0]
        if not count:
            raise ValueError("y has no value on any cell that the training fields had.")
        return float(error), float(variance), float(count)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output = True
        return tags
