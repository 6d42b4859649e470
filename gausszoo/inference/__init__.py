"""Inference methods, one a file, and the `Fit` that they all return."""

from gausszoo.inference.auto import Auto
from gausszoo.inference.driver import METHODS, applicable, fit
from gausszoo.inference.exact import Exact
from gausszoo.inference.importance import Importance
from gausszoo.inference.map import MAP, ML2
from gausszoo.inference.method import Evidence, Method, Problem
from gausszoo.inference.nested import Nested
from gausszoo.inference.nuts import NUTS
from gausszoo.inference.result import Fit, load
from gausszoo.inference.svi import SVI

__all__ = [
    "MAP",
    "METHODS",
    "ML2",
    "NUTS",
    "SVI",
    "Auto",
    "Evidence",
    "Exact",
    "Fit",
    "Importance",
    "Method",
    "Nested",
    "Problem",
    "applicable",
    "fit",
    "load",
]
