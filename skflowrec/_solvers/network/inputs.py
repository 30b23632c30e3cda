"""How readings become the inputs of a network, whatever their units."""

from typing import TypedDict

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from sklearn.metrics import euclidean_distances
from sklearn.utils.extmath import randomized_svd

from ..folds import evenly
from ..scaling import varies

MAX_INPUTS = 256
# Searches for neighbours are quadratic, so they start from this many rows at most.
MAX_PROBES = 1000


class Gauge(TypedDict):
    """Readings are centred, scaled, clipped to `limit` and, if many, projected on `axes`."""

    centre: NDArray
    scale: NDArray
    limit: float
    axes: NDArray | None


def fit_gauge(readings: NDArray, targets: NDArray) -> Gauge:
    """Measure each sensor in units of its scatter between snapshots with the most alike fields.

    That scatter is what the sensor says besides the field. Unlike standardising, dividing by
    it turns down a sensor that is mostly noise; unlike raw readings, it has no units.
    """
    centre, live = readings.mean(axis=0), varies(readings)
    gauge = Gauge(centre=centre, scale=np.full(len(centre), np.inf), limit=1.0, axes=None)
    if live.any():
        centred = readings[:, live] - centre[live]
        deviation, peak = centred.std(axis=0), np.abs(centred).max(axis=0)
        scatter = _scatter(centred, targets) + 1e-3 * deviation
        # No sensor may dwarf the others, through being very clean or through rare spikes.
        scale = np.maximum(scatter * np.median(deviation / scatter), peak / 5)
        scale *= np.sqrt(np.mean((deviation / scale) ** 2))
        gauge["scale"][live] = scale
        gauge["limit"] = 2 * float(np.max(peak / scale))
    if len(centre) > MAX_INPUTS:
        sample = to_inputs(gauge, readings[evenly(len(readings), MAX_PROBES)])
        _, singular, axes = randomized_svd(sample, min(MAX_INPUTS, len(sample)), random_state=0)
        gauge["axes"] = axes.T / (np.sqrt(np.mean(singular**2) / len(sample)) or 1.0)
    return gauge


def to_inputs(gauge: Gauge, readings: NDArray) -> NDArray:
    """Give the inputs. Clipping bounds the harm of a sensor far outside its training range."""
    inputs = np.clip((readings - gauge["centre"]) / gauge["scale"], -gauge["limit"], gauge["limit"])
    return inputs if gauge["axes"] is None else inputs @ gauge["axes"]


def spacing(seen: NDArray, held: NDArray) -> float:
    """Give the typical distance, per input, from a held-out row to the nearest training row."""
    distances = KDTree(seen).query(held[evenly(len(held), 100)])[0]
    return float(np.median(distances) / np.sqrt(seen.shape[1]))


def _scatter(readings: NDArray, targets: NDArray) -> NDArray:
    rows = evenly(len(readings), MAX_PROBES)
    distances = euclidean_distances(targets[rows], squared=True)
    np.fill_diagonal(distances, np.inf)
    differences = readings[rows] - readings[rows[distances.argmin(axis=1)]]
    return np.sqrt(np.mean(differences**2, axis=0))
