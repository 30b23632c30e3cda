"""Reconstruct whole flow fields from a few sensors."""

from ._analysis.comparison import compare
from ._analysis.diagnostics import observability, singular_spectrum
from ._analysis.leave_one_out import fast_loo, loo_residuals
from ._analysis.reliability import novelty, predict_interval, sensor_scores
from ._metrics import nfe, nme
from ._preprocessing import add_noise, delay_embed, wall_mask
from ._reconstructors._decoder import ShallowDecoderRegressor
from ._reconstructors._gappy_pod import GappyPOD
from ._reconstructors._gaussian_process import GaussianProcessReconstructor
from ._reconstructors._pcr import PCRReconstructor
from ._reconstructors._pod_plus import PODPlus
from ._reconstructors._polynomial_chaos import PolynomialChaosReconstructor
from ._reconstructors._time_series import TimeSeriesSurrogate
from ._sensors._filler import GapFiller
from ._sensors._linear import BlockMeanSensors, LinearSensors
from ._sensors._optimal import OptimalSensors
from ._sensors._point import PointSensors
from ._sensors._random import RandomSensors
from ._storage.files import load, save

__all__ = [
    "BlockMeanSensors",
    "GapFiller",
    "GappyPOD",
    "GaussianProcessReconstructor",
    "LinearSensors",
    "OptimalSensors",
    "PCRReconstructor",
    "PODPlus",
    "PointSensors",
    "PolynomialChaosReconstructor",
    "RandomSensors",
    "ShallowDecoderRegressor",
    "TimeSeriesSurrogate",
    "add_noise",
    "compare",
    "delay_embed",
    "fast_loo",
    "load",
    "loo_residuals",
    "nfe",
    "nme",
    "novelty",
    "observability",
    "predict_interval",
    "save",
    "sensor_scores",
    "singular_spectrum",
    "wall_mask",
]
