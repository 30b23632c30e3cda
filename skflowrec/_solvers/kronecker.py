"""One Gaussian process over inputs and time, through the Kronecker structure of its covariance."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .folds import Folds
from .kernels import Kernel
from .ridge import EPS, Ridge


@dataclass(frozen=True)
class TimeCovariance:
    """The eigenpairs of a kernel over equally spaced times.

    The covariance of n series of T values is ``K_inputs (x) K_time + alpha I``. Along the
    eigenvectors of K_time it falls apart into T kernel ridge problems that share one
    decomposition, each with the penalty alpha over its eigenvalue: O(n^3 + T^3), not O((n T)^3).
    """

    values: NDArray
    vectors: NDArray

    @classmethod
    def of(cls, n_times: int, nu: float, length: float) -> "TimeCovariance":
        """Decompose the kernel whose reach is `length` steps."""
        times = np.arange(n_times, dtype=float)[:, None]
        values, vectors = np.linalg.eigh(Kernel(nu, length, np.ones(1))(times, times))
        return cls(np.maximum(values, EPS * values[-1]), vectors)

    def _gains(self, ridge: Ridge, alpha: float) -> NDArray:
        return 1 / (ridge.singular[:, None] ** 2 + alpha / self.values)

    def weights(self, ridge: Ridge, series: NDArray, alpha: float) -> NDArray:
        """Give the weights (n, T) on the centred rows of the inputs' kernel."""
        inside = ridge.left.T @ series @ self.vectors
        return ridge.left @ (self._gains(ridge, alpha) * inside) @ self.vectors.T

    def loo_error(self, ridge: Ridge, series: NDArray, alphas: NDArray) -> NDArray:
        """Give the squared error of leaving out each whole series, for each penalty."""
        inside, shares = ridge.left.T @ series @ self.vectors, ridge.left**2
        gains = (self._gains(ridge, alpha) for alpha in alphas)
        return np.array([np.sum((ridge.left @ (g * inside) / (shares @ g)) ** 2) for g in gains])

    def residuals(self, ridge: Ridge, series: NDArray, folds: Folds, alpha: float) -> NDArray:
        """Give the held-out residuals (h, T) under any folds."""
        columns = zip((series @ self.vectors).T, self.values, strict=True)
        pieces = [
            ridge.residuals(column[:, None], folds, alpha / value) for column, value in columns
        ]
        return np.hstack(pieces) @ self.vectors.T
