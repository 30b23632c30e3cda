"""Gappy POD for sensors that are a function of the field: the glue around `invert`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._layout.grid import Layout
from .._layout.readings import read_readings
from .._solvers.folds import Folds
from .._solvers.gappy import Gappy
from .._solvers.holdouts import fold_modes
from .._solvers.nonlinear import invert
from .._solvers.ridge import squared_norms
from .._solvers.scaling import candidate_scales, first_good
from ._reduced import Reduced


def reconstruct(
    operator: Callable[[Any], Any],
    layout: Layout,
    expansion: NDArray,
    problem: Gappy,
    known: tuple[NDArray, NDArray],
    readings: NDArray,
) -> NDArray:
    """Give the coefficients of the modes in `expansion`, whose last row is the mean."""
    expansion = expansion.astype(float)

    def measure(coefficients: NDArray) -> NDArray:
        fields = np.column_stack([coefficients, np.ones(len(coefficients))]) @ expansion
        values = read_readings(operator(layout.wrap(fields))).load()
        if values.shape != (len(fields), readings.shape[1]) or np.isnan(values).any():
            raise ValueError(
                f"operator must give {readings.shape[1]} readings and no NaN for each field. For "
                f"{len(fields)} fields it gave the shape {values.shape}, with "
                f"{np.isnan(values).sum()} NaN."
            )
        return values

    return invert(measure, readings, known, problem.scale, problem.alpha)


class NonlinearSensors:
    """Held-out reconstructions through an operator, each on the modes of its own fold."""

    def __init__(self, operator: Callable[[Any], Any], data: Reduced) -> None:
        self.operator, self.data, self.modes = operator, data, data.basis.expand()

    def held_out(self, problem: Gappy, folds: Folds) -> NDArray:
        """Give the residuals of `folds.rows` in reduced coordinates."""
        data, residuals = self.data, []
        for train, test in folds:
            mean = data.coordinates[train].mean(axis=0)
            axes = fold_modes(data.coordinates, train, None)[1][: problem.rank]
            expansion = np.vstack([axes, mean]).astype(self.modes.dtype) @ self.modes
            expansion[-1] += data.basis.mean
            known = data.readings[train], (data.coordinates[train] - mean) @ axes.T
            layout, readings = data.basis.fields.layout, data.readings[test]
            found = reconstruct(self.operator, layout, expansion, problem, known, readings)
            residuals.append(data.coordinates[test] - mean - found @ axes)
        return np.vstack(residuals)

    def tune(self, problem: Gappy, ranks: list[int], tune_alpha: bool) -> Gappy:
        """Choose the rank, then the scale and the penalty, on a few held-out rows."""
        data, folds = self.data, self.data.folds.thin(15)

        def best(trials: list[Gappy]) -> Gappy:
            if len(trials) == 1:
                return trials[0]
            return trials[
                first_good([squared_norms(self.held_out(t, folds)).sum() for t in trials])
            ]

        scales = candidate_scales(data.readings)
        ranks = sorted({ranks[round(share * (len(ranks) - 1))] for share in np.linspace(0, 1, 6)})
        problem = best([replace(problem, rank=rank, scale=scales[0]) for rank in ranks])
        if not tune_alpha:
            return problem
        problem = best([replace(problem, scale=scale) for scale in scales[:2]])
        sensitivity = (data.readings / problem.scale).var(axis=0).sum()
        sensitivity /= data.coordinates.var(axis=0).sum() or 1.0
        return best([replace(problem, alpha=a * sensitivity) for a in (0, 1e-4, 1e-3, 1e-2, 0.1)])
