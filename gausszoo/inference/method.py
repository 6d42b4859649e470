"""The method contract, and what a method hands back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from gausszoo.errors import InputError
from gausszoo.inference.target import Points, Target
from gausszoo.models.base import Model
from gausszoo.models.base import Problem as Problem
from gausszoo.models.checks import flag, number
from gausszoo.models.tracing import Structure
from gausszoo.numerics import Array

DrawKind = Literal["independent", "markov", "weighted", "variational", "point"]
Verdict = Literal["pass", "warn", "fail"]
VERDICTS = ("pass", "warn", "fail")


class Evidence(NamedTuple):
    """The log marginal likelihood of the data, in the user's units."""

    value: float
    error: float
    kind: Literal["exact", "estimate", "lower bound"]


def verdict(problems: list[Problem]) -> Verdict:
    return "fail" if any(problem.level == "fail" for problem in problems) else "warn" if problems else "pass"


def graded(value: float, warn: float, fail: float, message: str, next_step: str) -> list[Problem]:
    """A problem if `value` is past `warn`, in the direction of `fail`. NaN fails."""
    sign = 1 if fail >= warn else -1
    if sign * value <= sign * warn:
        return []
    return [Problem("warn" if sign * value <= sign * fail else "fail", message, next_step)]


@dataclass
class Result:
    """Equal-weight draws, chain after chain, and what the method knows about their quality.

    Attributes:
        ess: the smallest honest effective sample size; None for a point.
        details: anything worth reporting that JSON can hold. Lists of dicts are shown as tables.
        stats: per-draw statistics, under their ArviZ names.
    """

    points: Points
    kind: DrawKind
    summary: str
    ess: float | None
    problems: list[Problem]
    evidence: Evidence | None = None
    chains: int = 1
    details: dict[str, Any] = field(default_factory=dict)
    stats: dict[str, Array] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """Settings with two duties: to say why they cannot run a model, and to run it.

    Every setting is a flag or a positive number. None means a default that depends on the model.
    """

    name: ClassVar[str]
    learns_params: ClassVar[bool] = False
    minibatches: ClassVar[bool] = False
    least: ClassVar[dict[str, int]] = {}
    """The smallest value of settings that need more than one."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            label, value = f"{self.name}.{setting.name}", getattr(self, setting.name)
            if setting.type is bool:
                flag(label, value)
            elif value is not None or setting.default is not None:
                number(label, value, above=self.least.get(setting.name, 1) - 1)
                if setting.type not in (float, float | None) and not isinstance(value, int | np.integer):
                    raise InputError(f"{label} must be a whole number, not {value!r}")

    def refuse(self, structure: Structure) -> str | None:
        """Why this method cannot serve a program of this structure, or None if it can."""
        for site in structure.latents:
            if site.discrete:
                return f"the latent variable {site.name!r} is discrete; sum it out in the program"
        if structure.params and not self.learns_params:
            return f"it would leave the param {structure.params[0].name!r} at its starting value; give it a prior"
        if structure.minibatch and not self.minibatches:
            return "the table is so large that it is read in minibatches; set batch=0 to use all rows at every step"
        if not structure.dim and not (structure.params and self.learns_params):
            return "the model has nothing unknown"
        return None

    def view(self, model: Model) -> Model:
        """The form of the model to run on."""
        return model

    @abstractmethod
    def run(self, target: Target, rng: np.random.Generator) -> Result: ...
