"""Checks that tie the readings given to a fitted estimator to those it was trained on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import validate_data

from .._layout.labels import is_labelled
from .._layout.readings import Readings
from .._support.resources import require


def record_sensors(estimator: Any, readings: Readings) -> None:
    """Keep the number and the labels of the sensors."""
    labels = readings.sensors
    estimator.n_features_in_ = readings.values.shape[1]
    estimator.sensor_labels_ = None if labels is None else labels.astype(str)
    vars(estimator).pop("feature_names_in_", None)
    if labels is not None and all(isinstance(label, str) for label in labels):
        estimator.feature_names_in_ = labels.astype(str).astype(object)


def check_sensors(estimator: Any, readings: Readings) -> None:
    """Refuse other sensors than in training, or the same in another order."""
    ours, theirs = estimator.sensor_labels_, readings.sensors
    p, expected = readings.values.shape[1], estimator.n_features_in_
    if theirs is None and hasattr(estimator, "feature_names_in_"):
        validate_data(estimator, np.empty((1, expected)), reset=False, skip_check_array=True)
    elif theirs is not None and ours is not None and not np.array_equal(ours, theirs.astype(str)):
        if hasattr(estimator, "feature_names_in_"):
            frame = require("pandas", "xarray").DataFrame(columns=theirs.astype(str))
            validate_data(estimator, frame, reset=False, skip_check_array=True)
        raise ValueError(
            "The feature names should match those that were passed during fit, in the same "
            f"order: X has the sensors {theirs}, and fit had {ours}."
        )
    if p != expected:
        swapped = " Rows and columns seem swapped." if len(readings.values) == expected else ""
        raise ValueError(
            f"X has {p} features, but {type(estimator).__name__} is expecting {expected} "
            f"features as input: one column for each sensor.{swapped}"
        )


def noise_levels(estimator: Any) -> NDArray:
    """Check `noise_std`, and give it for each sensor."""
    given, names, p = estimator.noise_std, estimator.sensor_labels_, estimator.n_features_in_
    levels = given.to_series() if is_labelled(given) and given.indexes else given
    if names is not None and hasattr(levels, "items") and not is_labelled(levels):
        by_name = {str(name): level for name, level in levels.items()}
        levels = [by_name.get(name, np.nan) for name in names]
    levels = np.nan if isinstance(levels, dict) else np.asarray(levels, dtype=float)
    if np.shape(levels) not in ((), (p,)) or not (np.isfinite(levels) & (levels >= 0)).all():
        raise ValueError(
            f"noise_std must be one number from 0 up, or one for each of the {p} sensors"
            f"{'' if names is None else f' {names}'}, not {given!r}."
        )
    return np.broadcast_to(levels, p)
