"""What the POD methods share: a gappy problem, tuned and validated on refitted modes."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._layout.operators import apply_matrix, read_matrix
from .._solvers.gappy import Gappy, candidate_ranks, elastic_net, tune_gappy
from .._solvers.holdouts import fold_views, holdouts, learn_design
from .._solvers.ridge import factor_readout
from .._solvers.scaling import candidate_scales, raw_scale
from ._base import Reconstructor
from ._reduced import Fit, Reduced


class ModalReconstructor(Reconstructor):
    """A method that fits the coefficients of modes to the readings.

    `design_` (p, k) is the matrix of its least-squares problem. With a ridge penalty the
    solution is linear, and is stored as ``(readings - offset_) @ gain_``.
    """

    operator: Any = None
    n_components: Any
    n_components_: int
    alpha_: float
    sensor_scale_: NDArray

    def _problem(self) -> Gappy:
        """Give the problem at the values in use."""
        raise NotImplementedError

    def _expected_components(self, n_snapshots: int, n_sensors: int) -> int:
        given = getattr(self, "n_components", "auto")
        return min(n_snapshots, n_sensors if given == "auto" else int(given))

    def _ranks(self, data: Reduced, most: int) -> list[int]:
        """Give the ranks to try: up to `most`, or the user's as far as the data allows."""
        rank = data.coordinates.shape[1]
        if self.n_components == "auto":
            return sorted({*candidate_ranks(min(most, rank)), min(data.readings.shape[1], rank)})
        if self.n_components > rank:
            message = f"n_components={self.n_components} is above the fields' rank: using {rank}."
            warnings.warn(message, stacklevel=2)
        return [min(int(self.n_components), rank)]

    def _sensed(self, data: Reduced) -> NDArray:
        """Give the readings from which the design is learned; an operator takes a pass."""
        if self.operator is None:
            return data.readings
        basis = data.basis
        matrix = read_matrix(self.operator, "operator", basis.fields.layout, basis.sea)
        if matrix.shape[0] != data.readings.shape[1]:
            raise ValueError(
                f"operator has {matrix.shape[0]} rows, but X has {data.readings.shape[1]} sensors."
            )
        return apply_matrix(matrix, basis.fields)

    @staticmethod
    def _depth(problem: Gappy, data: Reduced) -> int | None:
        """Give how many modes to refit. Rounding up lets a search over ranks share them."""
        p, r = data.readings.shape[1], data.coordinates.shape[1]
        if problem.rank is None:
            return r if problem.sparsity else None
        return min(r, max(1 << max(problem.rank - 1, 0).bit_length(), min(p, 64)))

    def _tune(
        self, data: Reduced, sensed: NDArray, start: Gappy, ranks: list[Any], tune_alpha: bool
    ) -> Gappy:
        """Choose among `ranks`, and the penalty if asked, with the scale of the sensors."""
        start = replace(start, rank=ranks[-1], scale=raw_scale(data.readings))
        if len(ranks) == 1 and not tune_alpha:
            return start
        # A penalty that the user gave is in the units of the raw readings.
        scales = candidate_scales(data.readings) if tune_alpha or not start.alpha else [start.scale]
        if start.l1_ratio:
            # Each row is a problem of its own, so the ridge problem narrows the field first.
            ridge = self._tune(data, sensed, replace(start, l1_ratio=0.0), ranks, tune_alpha)
            ranks, scales = sorted({ridge.rank, ranks[-1]}), [ridge.scale]
        folds = data.folds.thin(50 if start.l1_ratio else 256 if data.folds.is_loo else 2000)
        views = holdouts(data.coordinates, sensed, data.readings, folds, self._depth(start, data))
        return tune_gappy(start, views, ranks, scales, tune_alpha)

    def _solve(self, data: Reduced, sensed: NDArray) -> Fit:
        """Set up `_problem` on all rows."""
        problem, energy = self._problem(), data.basis.small.energy
        design = learn_design(data.coordinates, sensed)
        self.offset_ = sensed.mean(axis=0)
        self.design_ = problem.prepare(design, energy)[0]
        self.gain_ = problem.gain(design, energy)
        if problem.rank is None:
            self.gain_, directions = factor_readout(self.gain_)
        else:
            directions = np.eye(problem.rank, len(energy))
        return Fit(directions, data.folds.rows, self._residuals(data, sensed))

    def _coefficients(self, readings: NDArray) -> NDArray:
        problem, centred = self._problem(), readings - self.offset_
        if problem.l1_ratio and problem.alpha:
            scaled = centred / problem.scale
            return elastic_net(self.design_, scaled, problem.alpha, problem.l1_ratio)
        return centred @ self.gain_

    def _residuals(self, data: Reduced, sensed: NDArray) -> NDArray:
        problem = self._problem()
        depth = self._depth(problem, data)
        views = fold_views(data.coordinates, sensed, data.readings, data.folds, depth)
        return np.vstack(
            [held - problem.solve(view)[0] @ modes[: problem.rank] for view, modes, held in views]
        )

    def _held_out(self, data: Reduced) -> NDArray:
        return self._residuals(data, self._sensed(data))

    def _held_out_errors(self, data: Reduced) -> NDArray:
        if callable(self.operator):
            return super()._held_out_errors(data)
        problem = self._problem()
        inputs = data.coordinates, self._sensed(data), data.readings, data.folds
        views = holdouts(*inputs, self._depth(problem, data))
        return np.hstack([problem.errors(view).ravel() for view in views])

    def _sensor_design(self) -> tuple[NDArray, NDArray, NDArray, float]:
        if self._problem().l1_ratio or callable(self.operator):
            return super()._sensor_design()
        return self.design_, self.offset_, self.sensor_scale_, self._problem().alpha
