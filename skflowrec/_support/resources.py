"""What the machine has: memory and optional packages."""

import importlib
import sys
from types import ModuleType

import psutil


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse an allocation that cannot fit, before any work is spent on it."""
    if n_bytes > 2**28 and n_bytes > (free := psutil.virtual_memory().available):
        raise MemoryError(
            f"{what} would take {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is "
            f"free. {remedy}"
        )


def require(module: str, extra: str) -> ModuleType:
    """Import an optional package, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(f"This needs {module}: install the extra skflowrec[{extra}].") from error


def is_instance(value: object, module: str, *names: str) -> bool:
    """Test for a type of an optional package without importing the package."""
    loaded = sys.modules.get(module)
    return loaded is not None and isinstance(value, tuple(getattr(loaded, n) for n in names))
