"""Greedy sensor placement, and what each further sensor is worth."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .folds import Folds
from .ridge import squared_norms


class Posterior:
    """Cells ``loadings.T @ w + noise`` with w standard normal, as sensors are added.

    A cell's `worth` is what reading it would take off ``trace(stake @ cov(w))``. Without a
    `stake` it is the cell's own posterior variance, whose greedy maximum is the pivot of a
    QR factorisation and, past the rank, the D-optimal choice. A sensor costs O(k m).
    """

    def __init__(self, loadings: NDArray, noise: NDArray, stake: NDArray | None) -> None:
        self.loadings, self.noise, self.stake = loadings, noise, stake
        self._restart()

    def _restart(self) -> None:
        self.root = np.eye(len(self.loadings))
        self.variance = squared_norms(self.loadings.T)
        if self.stake is not None:
            staked = self.stake.astype(self.loadings.dtype) @ self.loadings
            self.benefit = np.einsum("ij,ij->j", self.loadings, staked)
        self.peak = self._peak()

    def _peak(self) -> float:
        return float((self.variance if self.stake is None else self.benefit).max())

    def worth(self) -> NDArray:
        """Give the worth of a sensor at each cell."""
        if self.stake is None:
            return self.variance
        return self.benefit / (np.maximum(self.variance, 0) + self.noise)

    def observe(self, cell: int) -> None:
        """Condition on a sensor, by a rank-one update of the covariance's square root."""
        seen = self.root.T @ self.loadings[:, cell]
        total = seen @ seen + self.noise[cell]
        gain = self.root @ seen / np.sqrt(total)
        if self.stake is None:
            covariance = gain.astype(self.loadings.dtype) @ self.loadings
        else:
            staked = self.stake @ gain
            other = 2 * self.root @ (self.root.T @ staked) - (gain @ staked) * gain
            covariance, cross = (
                row.astype(self.loadings.dtype) @ self.loadings for row in (gain, other)
            )
            self.benefit -= covariance * cross
        self.variance -= covariance**2
        self.root -= np.outer(gain, seen) / (np.sqrt(total) + np.sqrt(self.noise[cell]))
        # Updates subtract, so start afresh from the posterior before round-off takes over.
        if self._peak() < np.sqrt(np.finfo(self.loadings.dtype).eps) * self.peak:
            self.loadings = self.root.T.astype(self.loadings.dtype) @ self.loadings
            self.stake = None if self.stake is None else self.root.T @ self.stake @ self.root
            self._restart()


def place(
    posterior: Posterior,
    count: int,
    appeal: NDArray,
    fixed: NDArray,
    too_close: Callable[[int], NDArray | int],
    learn: bool = True,
) -> list[int]:
    """Take the `fixed` cells, then those of most worth times `appeal`, up to `count`.

    Cells of no appeal, or `too_close` to a taken one, are barred; if all are, fewer come back.
    """
    cells: list[int] = []
    barred = np.where(appeal > 0, 0.0, -np.inf)
    while len(cells) < count:
        if len(cells) < len(fixed):
            cell = int(fixed[len(cells)])
        elif barred[cell := int((posterior.worth() * appeal + barred).argmax())]:
            break
        cells.append(cell)
        barred[too_close(cell)] = -np.inf
        if learn:
            posterior.observe(cell)
    return cells


def errors_by_count(readings: NDArray, targets: NDArray, folds: Folds, alpha: float) -> NDArray:
    """Give the held-out squared error of ridge on the first 1, 2, ... p sensors.

    One QR factorisation a fold serves every count, because its leading columns are
    those of the leading sensors.
    """
    p = readings.shape[1]
    errors = np.zeros(p)
    for train, test in folds:
        centre = readings[train].mean(axis=0)
        frame, triangle = np.linalg.qr(
            np.vstack([readings[train] - centre, np.sqrt(alpha) * np.eye(p)])
        )
        mean = targets[train].mean(axis=0)
        loadings = frame[: len(train)].T @ (targets[train] - mean)
        seen, held = np.linalg.solve(triangle.T, (readings[test] - centre).T), targets[test] - mean
        overlap = (seen @ seen.T) * (loadings @ loadings.T)
        steps = 2 * np.tril(overlap).sum(axis=1) - overlap.diagonal()
        steps -= 2 * np.einsum("ij,ij->i", seen @ held, loadings)
        errors += squared_norms(held).sum() + np.cumsum(steps)
    return np.maximum(errors, 0)
