"""The only classes that a file may name. These names are part of the format."""

from typing import Any

from sklearn import model_selection
from sklearn.pipeline import Pipeline

from .._analysis.leave_one_out import AllRows, FastScorer
from .._layout.grid import Layout
from .._layout.labels import Labels
from .._reconstructors._decoder import ShallowDecoderRegressor
from .._reconstructors._error_bars import ErrorBars
from .._reconstructors._gappy_pod import GappyPOD
from .._reconstructors._gaussian_process import GaussianProcessReconstructor
from .._reconstructors._pcr import PCRReconstructor
from .._reconstructors._pod_plus import PODPlus
from .._reconstructors._polynomial_chaos import PolynomialChaosReconstructor
from .._reconstructors._time_series import TimeSeriesSurrogate
from .._sensors._filler import GapFiller
from .._sensors._linear import BlockMeanSensors, LinearSensors
from .._sensors._optimal import OptimalSensors
from .._sensors._point import PointSensors
from .._sensors._random import RandomSensors
from .._solvers.sensor_model import SensorModel

# Stored as their parameters and their fitted attributes.
ESTIMATORS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        BlockMeanSensors,
        GapFiller,
        GappyPOD,
        GaussianProcessReconstructor,
        LinearSensors,
        OptimalSensors,
        PCRReconstructor,
        PODPlus,
        PointSensors,
        PolynomialChaosReconstructor,
        RandomSensors,
        ShallowDecoderRegressor,
        TimeSeriesSurrogate,
        Pipeline,
        model_selection.GridSearchCV,
        model_selection.RandomizedSearchCV,
    )
}

# Stored as the arguments that build them.
RECORDS: dict[str, Any] = {
    "layout": Layout,
    "labels": Labels,
    "error_bars": ErrorBars,
    "sensor_model": SensorModel,
    "fast_loo_scorer": FastScorer,
    "fast_loo_splitter": AllRows,
} | {
    name: getattr(model_selection, name)
    for name in (
        "GroupKFold",
        "GroupShuffleSplit",
        "KFold",
        "LeaveOneGroupOut",
        "LeaveOneOut",
        "LeavePGroupsOut",
        "LeavePOut",
        "PredefinedSplit",
        "RepeatedKFold",
        "ShuffleSplit",
        "TimeSeriesSplit",
    )
}
