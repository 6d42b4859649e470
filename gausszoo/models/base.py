"""The model contract: all that inference and analysis know about a model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
import xarray as xr

from gausszoo.errors import InputError
from gausszoo.numerics import Array

Draws = Mapping[str, Array]
"""Values by variable name, with the draws along the first axis."""


class Posterior(Protocol):
    """A distribution over all of a program's latent sites, known in closed form."""

    def sample(self, rng: np.random.Generator, n: int) -> Draws: ...

    def log_density(self, values: Mapping[str, Array]) -> float: ...

    @property
    def mode(self) -> Mapping[str, Array]: ...


class Reference(NamedTuple):
    """A model's analytic answer."""

    posterior: Posterior
    log_evidence: float


class Problem(NamedTuple):
    """Something that a check found, and what to do about it."""

    level: Literal["warn", "fail"]
    message: str
    next_step: str

    def __str__(self) -> str:
        return f"{self.message} {self.next_step}".strip()


class Review(NamedTuple):
    """What a model finds when it checks a fit of itself. Both parts join the method's own."""

    details: dict[str, Any]
    problems: list[Problem]


class Pointwise(NamedTuple):
    """How each observation fares given the others and one draw, for S draws and N rows of T targets."""

    log_density: Array
    """(S, N): log p(y_i | y_-i, θ)."""
    replicates: Array
    """(S, N, T): one draw from that distribution."""
    observed: Array
    """(N, T)."""
    names: tuple[str, ...]
    """The T targets."""


class Model(ABC):
    """Data and settings. Calling a model runs a plain NumPyro program.

    Only `__call__`, `state` and `restore` are required. Each other method adds an ability.
    """

    name: ClassVar[str]
    legend: ClassVar[str] = ""
    """What the variables mean, for the report."""
    rebuildable: ClassVar[bool] = True
    """Whether `restore` gives back a model that can run."""
    prediction_draws: int = 1000
    """The most draws that a prediction or a leave-one-out check mixes by default."""
    hidden: tuple[str, ...] = ()
    """Variables that mean nothing one by one, and that tables and figures leave out."""
    bounded: bool = False
    """Whether the likelihood is a lower bound on the true one, and so the evidence too."""
    searched: bool = False
    """Whether `hints` holds the result of the model's own search, so that other starts would be wasted."""
    minibatch: bool = False
    """Whether, under a seed handler, the program gives a cheap estimate of its density with little noise."""

    @abstractmethod
    def __call__(self) -> None:
        """Run the program. Deterministic sites whose names start with `_` are passed to `complete` only."""

    @abstractmethod
    def state(self) -> tuple[dict[str, Any], xr.Dataset]:
        """Settings that JSON can hold, and the data."""

    @classmethod
    @abstractmethod
    def restore(cls, settings: dict[str, Any], data: xr.Dataset) -> Self:
        """The inverse of `state`."""

    @property
    def runnable(self) -> bool:
        """False for a restored model that is not `rebuildable`."""
        return True

    def title(self) -> str:
        """One line that says what is modelled."""
        return self.name

    def priors(self) -> dict[str, str]:
        """The prior of each variable, in words and in the user's units."""
        return {}

    def notes(self) -> list[str]:
        """What else a reader of the results should know."""
        return []

    def axes(self) -> dict[str, dict[str, list[str]]]:
        """For variables that are arrays, the name and labels of each axis."""
        return {}

    def reference(self) -> Reference | None:
        """The closed-form posterior and evidence, if these settings have one."""
        return None

    def complete(self, values: Draws, rng: np.random.Generator) -> Draws:
        """Given draws of the sites, draw whatever the program integrated out and add derived variables."""
        return {}

    def explicit(self) -> "Model":
        """The same model with every variable as a site, for methods that optimise."""
        return self

    def hints(self) -> list[dict[str, Array]]:
        """Values of some sites that are worth starting a search from."""
        return []

    def review(self, draws: Draws) -> Review:
        """Check the model's own approximations at these draws."""
        return Review({}, [])

    def pointwise(self, draws: Draws, rng: np.random.Generator) -> Pointwise | None:
        """Leave-one-out terms and replicates, if the model has separate observations."""
        return None

    def predict(self, draws: Draws | None, x: Any, y: Any, latent: bool) -> pd.DataFrame:
        """Summaries of the predictive distribution for new rows; from the reference if `draws` is None."""
        raise NotImplementedError(f"{self.name} makes no predictions")

    def describe_fields(self, draws: Draws, x: Any) -> pd.DataFrame:
        """Quantiles, at new rows, of the quantities that the model lets vary over its inputs."""
        raise InputError(f"{self.name} has no fields; gibbs-gp does")

    def __repr__(self) -> str:
        priors = [f"  {name} {prior}" for name, prior in self.priors().items()]
        return "\n".join([self.title(), *priors, *(f"  note: {note}" for note in self.notes())])
