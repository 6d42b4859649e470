"""Gaussian-process regression whose lengthscales, amplitude and noise vary over the inputs."""

from gausszoo.models.gibbs.model import GibbsGP

__all__ = ["GibbsGP"]
