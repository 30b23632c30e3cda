"""What methods that are ridge regression on fixed features of the readings share."""

import numpy as np
from numpy.typing import NDArray

from .._solvers.ridge import Ridge, condense, factor_readout, squared_norms
from ._base import Reconstructor
from ._reduced import Fit, Reduced


class FeatureReconstructor(Reconstructor):
    """A method whose coefficients are ``features(readings) @ weights_ + intercept_``."""

    alpha: float | str

    @property
    def _given_alpha(self) -> float | None:
        return None if self.alpha == "auto" else float(self.alpha)

    def _features(self, readings: NDArray) -> NDArray:
        """Give the features (n, q) of readings."""
        raise NotImplementedError

    def _factor(self, features: NDArray) -> Ridge:
        """Factor the training rows' features."""
        return Ridge.of_features(features)

    def _solve(self, data: Reduced) -> Fit:
        """Fit the weights, and the penalty if it is "auto"."""
        features, targets = self._features(data.readings), data.coordinates
        ridge = self._factor(features)
        given = self._given_alpha
        self.alpha_ = ridge.tune(condense(targets), data.folds)[1] if given is None else given
        residuals = ridge.residuals(targets, data.folds, self.alpha_)
        weights = ridge.weights(targets, self.alpha_)
        readout = np.vstack([weights, targets.mean(axis=0) - features.mean(axis=0) @ weights])
        directions = np.eye(targets.shape[1])
        if self.alpha == "auto" and min(readout.shape) > 100:
            # The last modes cost as much as the first; drop those that change next to nothing.
            effect = np.mean((features @ weights + readout[-1]) ** 2, axis=0)
            matter = np.cumsum(effect[::-1])[::-1] > 1e-3 * squared_norms(residuals).mean()
            readout, directions = readout[:, matter], directions[matter]
        if len(readout) < len(directions):
            readout, rotation = factor_readout(readout)
            directions = rotation @ directions
        self.weights_, self.intercept_ = readout[:-1], readout[-1]
        return Fit(directions, data.folds.rows, residuals)

    def _coefficients(self, readings: NDArray) -> NDArray:
        batches = np.array_split(readings, 1 + len(readings) * len(self.weights_) // 2**22)
        return (
            np.vstack([self._features(rows) @ self.weights_ for rows in batches]) + self.intercept_
        )

    def _held_out(self, data: Reduced) -> NDArray:
        ridge = self._factor(self._features(data.readings))
        return ridge.residuals(data.coordinates, data.folds, self.alpha_)
