"""Slow textbook forms of the fast formulas."""

import numpy as np


def ridge(design, targets, alpha):
    """Solve by least squares on the stacked system; alpha = 0 gives the least norm."""
    k = design.shape[1]
    stacked = np.vstack([design, np.sqrt(alpha) * np.eye(k)])
    return np.linalg.lstsq(stacked, np.pad(targets, ((0, k), (0, 0))), rcond=1e-10)[0]


def pod(fields, k=None):
    """Give the leading modes (k, m) of centred fields."""
    _, singular, modes = np.linalg.svd(fields - fields.mean(axis=0), full_matrices=False)
    return modes[singular > 1e-7 * singular[0]][:k]


def gappy_pod(readings, fields, new, k=None, alpha=0.0, operator=None):
    mean, modes = fields.mean(axis=0), pod(fields, k)
    if operator is None:
        offset = readings.mean(axis=0)
        design = ridge((fields - mean) @ modes.T, readings - offset, 0).T
    else:
        offset, design = operator @ mean, operator @ modes.T
    return mean + ridge(design, (new - offset).T, alpha).T @ modes


def ridge_regression(readings, fields, new, alpha):
    mean, offset = fields.mean(axis=0), readings.mean(axis=0)
    return mean + (new - offset) @ ridge(readings - offset, fields - mean, alpha)


def kriging(kernel, readings, fields, new, alpha):
    """Kernel ridge with an unpenalised constant, from the bordered system."""
    n = len(readings)
    system = np.block([[kernel(readings) + alpha * np.eye(n), np.ones((n, 1))], [np.ones(n), 0]])
    solution = np.linalg.solve(system, np.pad(fields, ((0, 1), (0, 0))))
    return kernel(new, readings) @ solution[:-1] + solution[-1]


def held_out(predict, readings, fields, splitter):
    """Give the residuals of each fold."""
    return [
        fields[test] - predict(readings[train], fields[train], readings[test])
        for train, test in splitter.split(readings)
    ]
