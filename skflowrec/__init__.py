"""Reconstruct whole flow fields from a few sensors."""

from ._reconstructors._gappy_pod import GappyPOD
from ._reconstructors._pcr import PCRReconstructor
from ._reconstructors._pod_plus import PODPlus

__all__ = ["GappyPOD", "PCRReconstructor", "PODPlus"]
