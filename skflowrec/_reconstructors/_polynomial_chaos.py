"""Polynomial chaos expansion of fields in their inputs."""

from math import comb
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .._solvers.folds import evenly
from .._solvers.polynomials import exponents, polynomial_features
from .._solvers.ridge import Ridge, condense, squared_norms
from .._solvers.scaling import first_good, varies
from .._support.estimators import AUTO, at_least
from .._support.resources import require_memory
from ._features import FeatureReconstructor
from ._reduced import Fit, Reduced

MAX_DEGREE, MAX_TERMS = 20, 2000


class PolynomialChaosReconstructor(FeatureReconstructor):
    """Regression on the orthonormal polynomials of the inputs up to a total degree.

    With p inputs there are (p + degree choose p) terms, so it suits a few sensors or
    uncertain parameters. The fit is exact, at O(n terms^2). Its coefficients give the
    output's `moments` and `sobol_indices` without sampling.

    Parameters
    ----------
    degree : int or "auto", default="auto"
        The total degree. "auto" raises it while the held-out error falls, up to 20, and up
        to 2,000 terms or four terms a snapshot. It looks at no more than 2,000 rows.
    alpha : float or "auto", default="auto"
        The ridge penalty on all terms but the constant; 0 is ordinary least squares.
    distribution : scipy.stats distribution or list of them, default=None
        A frozen `uniform` or `norm` for each independent input, or one for all. None is
        uniform on the training range; inputs are then capped at two ranges beyond it.
    {parameters}

    Attributes
    ----------
    degree_ : int
        The degree used.
    alpha_ : float
        The penalty used.
    powers_ : ndarray of shape (n_terms, n_inputs)
        The degree of each term in each input, without the constant term.
    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from scipy import stats
    >>> from skflowrec import PolynomialChaosReconstructor
    >>> X = np.random.default_rng(0).standard_normal((50, 2))
    >>> model = PolynomialChaosReconstructor(distribution=stats.norm())
    >>> first, total = model.fit(X, X[:, 0] + X[:, 0] * X[:, 1]).sobol_indices()
    >>> first.round(3), total.round(3)
    (array([0.5, 0. ]), array([1. , 0.5]))
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **FeatureReconstructor._parameter_constraints,
        "degree": [AUTO, at_least(Integral, 0)],
        "alpha": [AUTO, at_least(Real, 0)],
    }

    def __init__(
        self,
        degree: int | str = "auto",
        alpha: float | str = "auto",
        distribution: Any = None,
        *,
        cv: Any = 5,
        cell_weights: Any = None,
        noise_std: Any = None,
    ) -> None:
        self.degree = degree
        self.alpha = alpha
        self.distribution = distribution
        self.cv = cv
        self.cell_weights = cell_weights
        self.noise_std = noise_std

    def _expected_components(self, n_snapshots: int, n_sensors: int) -> int:
        terms = comb(n_sensors + (1 if self.degree == "auto" else int(self.degree)), n_sensors)
        require_memory(
            min(terms, 10**30) * (32.0 * n_snapshots + 10 * n_sensors),
            f"The {terms:,} terms of degree={self.degree} in {n_sensors} inputs",
            "Lower the degree, or use GaussianProcessReconstructor.",
        )
        return min(n_snapshots, terms)

    def _standardise(self, readings: NDArray) -> None:
        """Find the shift and scale that take each input to its standard distribution."""
        p, laws = readings.shape[1], self.distribution
        if laws is None:
            low, high = readings.min(axis=0), readings.max(axis=0)
            self.offset_, self.is_normal_ = (low + high) / 2, np.zeros(p, bool)
            self.sensor_scale_ = np.where(varies(readings), (high - low) / 2, np.inf)
            return
        laws = list(laws) if isinstance(laws, list | tuple) else [laws] * p
        names = [getattr(getattr(law, "dist", law), "name", None) for law in laws]
        if len(laws) != p or not set(names) <= {"uniform", "norm"}:
            raise ValueError(
                f"distribution must be a scipy.stats uniform or norm, or one for each of the {p} "
                f"inputs, but it has {names}."
            )
        self.is_normal_ = np.array(names) == "norm"
        self.offset_, deviation = np.array([(law.mean(), law.std()) for law in laws]).T
        self.sensor_scale_ = deviation * np.where(self.is_normal_, 1, np.sqrt(3))
        if not (self.sensor_scale_ > 0).all():
            raise ValueError("Each distribution needs a positive scale.")

    def _features(self, readings: NDArray) -> NDArray:
        standard = (readings - self.offset_) / self.sensor_scale_
        if self.distribution is None:
            # A sensor that barely moved in training would otherwise drown the others.
            standard = np.clip(standard, -5, 5)
        return polynomial_features(standard, self.powers_, self.is_normal_)

    def _set_degree(self, degree: int) -> None:
        live = np.isfinite(self.sensor_scale_)
        powers = exponents(live.sum(), degree) if live.any() else np.empty((0, 0))
        self.degree_, self.powers_ = degree, np.zeros((len(powers), len(live)), np.int16)
        self.powers_[:, live] = powers

    def _best_degree(self, data: Reduced) -> int:
        data = data.restrict(evenly(len(data.readings), MAX_TERMS))
        n, p = len(data.readings), np.isfinite(self.sensor_scale_).sum()
        targets = condense(data.coordinates)
        errors: list[float] = []
        # Round-off must not make a case for a higher degree.
        floor = 1e-14 * squared_norms(targets).sum()
        for degree in range(MAX_DEGREE + 1):
            # An odd or even function gains from every second degree only.
            stalled = degree > 3 and first_good(errors) < degree - 2
            if stalled or (degree > 1 and comb(p + degree, p) > min(MAX_TERMS, 4 * n)):
                break
            self._set_degree(degree)
            ridge = Ridge.of_features(self._features(data.readings))
            errors.append(floor + ridge.tune(targets, data.folds, self._given_alpha)[0])
        return first_good(errors)

    def _fit_map(self, data: Reduced) -> Fit:
        self._standardise(data.readings)
        self._set_degree(self._best_degree(data) if self.degree == "auto" else int(self.degree))
        return self._solve(data)

    def _variance_of(self, terms: NDArray | slice) -> NDArray:
        root = np.linalg.qr(self.weights_[terms], mode="r")
        variance = squared_norms((root @ self.expansion_[:-1]).T)
        return np.where(np.isnan(self.expansion_[-1]), np.nan, variance)

    def moments(self) -> tuple[Any, Any]:
        """Give the output's mean and variance when the inputs follow `distribution`.

        Returns
        -------
        mean, variance : array, DataArray or Dataset
            On the fields' grid.
        """
        self._check_fitted()
        mean = np.r_[self.intercept_, 1] @ self.expansion_
        variance = self._variance_of(slice(None))
        return self.layout_.wrap(mean), self.layout_.wrap(variance, role="variance")

    def sobol_indices(self) -> tuple[Any, Any]:
        """Give the share of each cell's variance that is due to each input.

        Returns
        -------
        first, total : array, DataArray or Dataset of shape (n_inputs, ...)
            The shares of the terms in that input alone, and of all the terms that have it.
            They are 0 where the output does not vary.
        """
        self._check_fitted()
        involved, variance = self.powers_ > 0, self._variance_of(slice(None))
        alone = involved & (involved.sum(axis=1, keepdims=True) == 1)
        first, total = (
            self.layout_.wrap(
                np.array([self._variance_of(terms) for terms in sets.T])
                / np.where(variance, variance, 1),
                dim="input",
                role=f"{name} Sobol index",
            )
            for name, sets in [("first-order", alone), ("total", involved)]
        )
        return first, total
