"""A zoo of hierarchical Gaussian models with analytic references and swappable inference."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from gausszoo import analysis, data, inference, models
    from gausszoo.analysis import Comparison, compare
    from gausszoo.data import example, read_table
    from gausszoo.errors import GausszooError, InferenceError, InputError, NotApplicableError
    from gausszoo.inference import Fit, applicable, fit, load
    from gausszoo.models.gp import kernels

__all__ = [
    "Comparison",
    "Fit",
    "GausszooError",
    "InferenceError",
    "InputError",
    "NotApplicableError",
    "analysis",
    "applicable",
    "compare",
    "data",
    "example",
    "fit",
    "inference",
    "kernels",
    "load",
    "models",
    "read_table",
]

# Names load on first use, so that `gausszoo --help` does not wait for JAX.
_PACKAGES = ("analysis", "data", "inference", "models")
_HOMES = {
    "analysis": ("Comparison", "compare"),
    "data": ("example", "read_table"),
    "errors": ("GausszooError", "InferenceError", "InputError", "NotApplicableError"),
    "inference": ("Fit", "applicable", "fit", "load"),
    "models.gp": ("kernels",),
}


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"gausszoo.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"gausszoo.{home}"), name)
    raise AttributeError(f"module 'gausszoo' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
