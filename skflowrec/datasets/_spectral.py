"""Two-dimensional incompressible Navier-Stokes on a periodic box."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import fft

Force = Callable[[NDArray, NDArray], tuple[NDArray, NDArray]]


class PeriodicFlow:
    """Pseudo-spectral vorticity solver: RK4 with an integrating factor.

    Parameters
    ----------
    shape : (int, int)
        Grid points along x and y.
    spacing : float
        Distance between grid points.
    viscosity : float
        Kinematic viscosity.
    force : callable
        Maps the velocity ``(u, v)`` to the body force ``(fx, fy)``.
    stream : float
        Mean velocity along x.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        spacing: float,
        viscosity: float,
        force: Force,
        stream: float = 0.0,
    ) -> None:
        self.shape, self.force, self.stream = shape, force, stream
        along_x = fft.fftfreq(shape[0], spacing)[:, None]
        along_y = fft.rfftfreq(shape[1], spacing)
        ddx, ddy = np.broadcast_arrays(2j * np.pi * along_x, 2j * np.pi * along_y)
        laplacian = (ddx**2 + ddy**2).real
        self.diffusion = viscosity * laplacian
        # Orszag's two-thirds rule keeps quadratic terms free of aliasing.
        self.resolved = np.hypot(along_x, along_y) * spacing < 1 / 3
        self.curl = self.resolved * np.stack([-ddy, ddx])
        laplacian[0, 0] = np.inf
        self.biot_savart = np.stack([-ddy / laplacian, ddx / laplacian, np.ones_like(ddx)])

    def _rate(self, spectrum: NDArray) -> NDArray:
        u, v, vorticity = fft.irfft2(self.biot_savart * spectrum, self.shape)
        u += self.stream
        fx, fy = self.force(u, v)
        return (self.curl * fft.rfft2([fx + v * vorticity, fy - u * vorticity])).sum(axis=0)

    def evolve(self, vorticity: NDArray, interval: float, substeps: int) -> Iterator[NDArray]:
        """Yield the vorticity after each `interval`, for ever."""
        dt = interval / substeps
        decay = np.exp(self.diffusion * dt / 2)
        spectrum = self.resolved * fft.rfft2(vorticity)
        while True:
            for _ in range(substeps):
                midway, k1 = decay * spectrum, decay * self._rate(spectrum)
                k2 = self._rate(midway + dt / 2 * k1)
                k3 = self._rate(midway + dt / 2 * k2)
                k4 = self._rate(decay * (midway + dt * k3))
                spectrum = decay * (midway + dt / 6 * (k1 + 2 * (k2 + k3))) + dt / 6 * k4
            yield fft.irfft2(spectrum, self.shape)
