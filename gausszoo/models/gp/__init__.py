"""Gaussian-process regression with priors on all hyperparameters."""

from gausszoo.models.gp import kernels
from gausszoo.models.gp.model import GP

__all__ = ["GP", "kernels"]
