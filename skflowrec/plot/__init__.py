"""Figures as Display objects: build one with a `from_` method, and redraw it with `plot`."""

from .._support.resources import require

require("matplotlib", "plot")

from ._curves import SensorCountDisplay, SpectrumDisplay, TuningDisplay  # noqa: E402
from ._maps import ErrorBarDisplay, ModesDisplay, ReconstructionDisplay  # noqa: E402

__all__ = [
    "ErrorBarDisplay",
    "ModesDisplay",
    "ReconstructionDisplay",
    "SensorCountDisplay",
    "SpectrumDisplay",
    "TuningDisplay",
]
