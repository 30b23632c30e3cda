"""Total-degree orthonormal polynomials of independent uniform or normal inputs."""

from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial import hermite_e, legendre
from numpy.typing import NDArray
from scipy.special import factorial


def exponents(n_inputs: int, degree: int) -> NDArray:
    """Give the powers (terms, n_inputs) of total degree 1 to `degree`, the lowest first."""
    powers = [
        np.bincount(inputs, minlength=n_inputs)
        for total in range(1, degree + 1)
        for inputs in combinations_with_replacement(range(n_inputs), total)
    ]
    return np.array(powers, dtype=np.int16).reshape(-1, n_inputs)


def polynomial_features(standard: NDArray, powers: NDArray, is_normal: NDArray) -> NDArray:
    """Evaluate the terms at inputs that are standard normal or uniform on [-1, 1]."""
    degrees = np.arange(powers.max(initial=0) + 1)
    features = np.ones((len(powers), len(standard)))
    for values, power, normal in zip(standard.T, powers.T, is_normal, strict=True):
        if normal:
            table = hermite_e.hermevander(values, degrees[-1]) / np.sqrt(factorial(degrees))
        else:
            table = legendre.legvander(values, degrees[-1]) * np.sqrt(2 * degrees + 1)
        features[power > 0] *= table.T[power[power > 0]]
    return features.T
