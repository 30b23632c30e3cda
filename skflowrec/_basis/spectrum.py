"""Principal axes from a Gram matrix, with the one truncation rule and the one sign rule."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def noise_floor(size: int, dtype: Any = np.float64) -> float:
    """Give the share of the largest eigenvalue of a Gram matrix that is round-off."""
    return max(float(np.finfo(dtype).eps), 4 * np.sqrt(size) * float(np.finfo(float).eps))


def eigenpairs(gram: NDArray, dtype: Any = np.float64) -> tuple[NDArray, NDArray]:
    """Give the eigenvalues above the round-off of `dtype`, largest first, and their vectors."""
    values, vectors = np.linalg.eigh(gram)
    rank = np.count_nonzero(values > noise_floor(len(gram), dtype) * values.max(initial=0))
    return values[::-1][:rank], vectors[:, ::-1][:, :rank]


def deflate(gram: NDArray) -> NDArray:
    """Centre a Gram or kernel matrix, and push its constant eigenvector below zero.

    Left at zero, that vector would mix with those of the smallest eigenvalues.
    """
    centred = gram - gram.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    centred -= (centred.diagonal().max() or 1.0) / len(gram)
    return centred


def signs(coordinates: NDArray) -> NDArray:
    """Give the signs that make each column's first large entry positive.

    The rule looks at snapshots, not cells, so reordering cells changes no sign. Taking
    the first entry near the peak, not the peak, keeps ties from flipping it.
    """
    size = np.abs(coordinates[:4000])
    first = (size >= 0.7 * size.max(axis=0, initial=0)).argmax(axis=0)
    return np.copysign(1.0, coordinates[first, np.arange(len(first))])


def principal_axes(centred: NDArray, depth: int | None = None) -> tuple[NDArray, NDArray]:
    """Give the energies and axes (n_columns, k) of a small matrix, from its smaller side."""
    if len(centred) >= centred.shape[1]:
        energy, axes = eigenpairs(centred.T @ centred)
        return energy[:depth], np.ascontiguousarray(axes[:, :depth])
    energy, left = eigenpairs(centred @ centred.T)
    return energy[:depth], centred.T @ (left[:, :depth] / np.sqrt(energy[:depth]))
