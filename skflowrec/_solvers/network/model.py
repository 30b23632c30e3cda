"""The fitted decoder as plain arrays: a network, a linear map, or the sum of both."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from ..ridge import factor_readout
from .forward import Layers, apply_readout
from .inputs import Gauge, to_inputs
from .readout import Readout


class Network(TypedDict):
    """What turns readings into features."""

    gauge: Gauge
    layers: Layers


class Branch(TypedDict):
    """The coefficients ``(features - centre) @ gain``, of a network or of the bare readings."""

    network: Network | None
    centre: NDArray
    gain: NDArray


def assemble(
    parts: list[tuple[float, Network | None, Readout]], orthonormal: bool
) -> tuple[list[Branch], NDArray, NDArray]:
    """Sum weighted readouts into branches, constant coefficients (k,) and directions (k, r).

    Unless they are made `orthonormal`, the directions are the readouts' own rows, then the
    offset if there is one.
    """
    rows = [share * readout.weights for share, _, readout in parts]
    stacked = np.vstack([*rows, sum(share * readout.offset for share, _, readout in parts)])
    k = len(stacked) - (not stacked[-1].any())
    gain, directions = factor_readout(stacked[:k]) if orthonormal else (np.eye(k), stacked[:k])
    *gains, constant = np.split(gain, np.cumsum([len(block) for block in rows]))
    branches = [
        Branch(network=network, centre=readout.centre, gain=np.ascontiguousarray(block))
        for (_, network, readout), block in zip(parts, gains, strict=True)
    ]
    return branches, constant.sum(axis=0), directions


def evaluate(branch: Branch, readings: NDArray) -> NDArray:
    """Give a branch's part of the coefficients (n, k)."""
    network, centre, gain = branch["network"], branch["centre"], branch["gain"]
    if network is None:
        return (readings - centre) @ gain
    return apply_readout(network["layers"], to_inputs(network["gauge"], readings), centre, gain)
