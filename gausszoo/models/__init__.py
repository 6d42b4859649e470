"""The zoo. Each model is a NumPyro program with an analytic reference."""

from gausszoo.models.base import Model
from gausszoo.models.gauss_gamma import GaussGamma
from gausszoo.models.gauss_inverse_wishart import GaussInverseWishart
from gausszoo.models.gibbs import GibbsGP
from gausszoo.models.gp import GP
from gausszoo.models.linear_gaussian import LinearGaussian
from gausszoo.models.program import Program
from gausszoo.models.tabular import TabularModel

_ZOO: tuple[type[TabularModel], ...] = (GaussGamma, GaussInverseWishart, LinearGaussian, GP, GibbsGP)
MODELS = {model.name: model for model in _ZOO}

__all__ = [
    "GP",
    "MODELS",
    "GaussGamma",
    "GaussInverseWishart",
    "GibbsGP",
    "LinearGaussian",
    "Model",
    "Program",
    "TabularModel",
]
