"""Flows to try the methods on."""

from ._turbulence import make_turbulence
from ._wake import load_cylinder_wake

__all__ = ["load_cylinder_wake", "make_turbulence"]
