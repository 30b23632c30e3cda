"""The linear last layer, solved by ridge regression on the features."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .forward import Layers, apply_readout, feature_blocks, features, mean_features

# Penalties relative to the features' largest energy, down to the round-off of a scatter matrix.
PENALTIES = np.logspace(0, -15, 31)


@dataclass(frozen=True)
class Readout:
    """The prediction ``(features - centre) @ weights + offset``."""

    centre: NDArray
    weights: NDArray
    offset: NDArray

    def predict(self, layers: Layers, inputs: NDArray) -> NDArray:
        """Give the coordinates (n, r)."""
        return apply_readout(layers, inputs, self.centre, self.weights) + self.offset


@dataclass(frozen=True)
class ReadoutPath:
    """The readout for every penalty, from sums over the rows: O(n k^2) time, O(k^2) memory."""

    centre: NDArray
    offset: NDArray
    energy: NDArray
    axes: NDArray
    loadings: NDArray

    @classmethod
    def of(cls, layers: Layers, inputs: NDArray, targets: NDArray) -> "ReadoutPath":
        """Factor the scatter of the features."""
        centre, offset = mean_features(layers, inputs), offset_of(targets)
        scatter, cross = np.zeros((len(centre),) * 2), np.zeros((len(centre), len(offset)))
        for rows, block in feature_blocks(layers, inputs):
            block -= centre
            scatter += block.T @ block
            cross += block.T @ (targets[rows] - offset)
        energy, axes = np.linalg.eigh(scatter)
        # Features that never move have only round-off for energy, which must not be inverted.
        top = max(energy[-1], 1e-12 * len(inputs))
        return cls(centre, offset, np.maximum(energy, 0) / top, axes, axes.T @ cross / top)

    def at(self, penalty: float) -> Readout:
        """Give the readout for one of `PENALTIES`."""
        return Readout(
            self.centre, self.axes / (self.energy + penalty) @ self.loadings, self.offset
        )

    def best(self, layers: Layers, inputs: NDArray, targets: NDArray) -> tuple[float, float]:
        """Give the least sum of squared errors on other rows, and the penalty that has it."""
        rotated, wanted = (
            (features(layers, inputs) - self.centre) @ self.axes,
            targets - self.offset,
        )
        errors = [
            np.sum((rotated / (self.energy + a) @ self.loadings - wanted) ** 2) for a in PENALTIES
        ]
        return float(min(errors)), float(PENALTIES[np.argmin(errors)])


def offset_of(targets: NDArray) -> NDArray:
    """Give the mean coordinates: exactly zero if they are centred, so that it needs no field."""
    mean = targets.mean(axis=0)
    # Coordinates from a float32 basis are centred only to that type's round-off.
    return mean * (np.linalg.norm(mean) > 1e-6 * np.linalg.norm(targets) / np.sqrt(len(targets)))
