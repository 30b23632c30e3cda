import matplotlib
import pytest
from cases import RECONSTRUCTORS, name_of
from hypothesis import HealthCheck, settings
from sklearn.base import clone

from skflowrec import RandomSensors, wall_mask
from skflowrec.datasets import load_cylinder_wake

matplotlib.use("agg")
settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def wake():
    """The built-in wake on a coarser grid, and the readings of ten wall sensors."""
    data = load_cylinder_wake()
    readings = RandomSensors(10, allowed=wall_mask(data.body)).fit_transform(data.fields)
    fields = data.fields[:, ::4, ::4].copy()
    readings.flags.writeable = fields.flags.writeable = False
    return readings, fields


@pytest.fixture(params=RECONSTRUCTORS, ids=name_of)
def model(request):
    """A fresh copy of each reconstructor."""
    return clone(request.param)
