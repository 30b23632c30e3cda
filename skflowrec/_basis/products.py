"""The large matrix products, on the CPU or on a CUDA device."""

import numpy as np
from numpy.typing import NDArray


def gram(block: NDArray, device: str) -> NDArray:
    """Give ``block @ block.T``."""
    if device == "cpu":
        return block @ block.T
    return _gram_on_device(block, device)


def _gram_on_device(block: NDArray, device: str) -> NDArray:  # pragma: no cover (needs CUDA)
    import torch

    # A caller's TF32 setting would cost four digits; float64 is immune to it.
    on_device = torch.from_numpy(np.ascontiguousarray(block)).to(device).double()
    return (on_device @ on_device.T).cpu().numpy()
