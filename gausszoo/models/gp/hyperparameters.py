"""The hyperparameters of a GP, each with the user's prior, the user's fixed value or the default."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist

from gausszoo.data.durations import UNITS, in_days
from gausszoo.data.observations import Observations
from gausszoo.errors import InputError, unknown
from gausszoo.models import expressions
from gausszoo.models.checks import array, vector
from gausszoo.models.gp import defaults
from gausszoo.models.gp.covariance import Covariance, Factor, Theta
from gausszoo.models.gp.kernels import AMPLITUDES
from gausszoo.numerics import Array
from gausszoo.numerics.quantiles import quantile


@dataclass(frozen=True)
class Hyperparameter:
    """A prior or a fixed value. `labels` names its entries if it has one for each of several inputs."""

    name: str
    value: Any
    labels: tuple[str, ...] = ()
    unit: str = ""

    @property
    def free(self) -> bool:
        return isinstance(self.value, dist.Distribution)

    def sample(self) -> Array:
        """A NumPyro site, or the fixed value."""
        if not self.free:
            return self.value
        expand = self.labels and not self.value.event_shape
        return numpyro.sample(self.name, self.value.expand([len(self.labels)]).to_event() if expand else self.value)

    def frozen(self, level: float = 0.5) -> "Hyperparameter":
        """Fixed at the median of its prior, or at another quantile."""
        if not self.free:
            return self
        shape = (len(self.labels),) if self.labels else self.value.shape()
        try:
            value = quantile(self.value, np.full(shape, level))
        except NotImplementedError:
            value = np.quantile(self.value.sample(jax.random.key(0), (4001,)), level, axis=0)
        return replace(self, value=np.broadcast_to(value, shape).copy())

    def __str__(self) -> str:
        text = f"{'~' if self.free else '='} {expressions.to_text(self.value, digits=4)}"
        if type(self.value) is dist.LogNormal and not self.labels:
            low, high = np.exp(self.value.loc + 1.96 * self.value.scale * np.array([-1, 1]))
            text += f", 95% from {low:.3g} to {high:.3g}"
        return text + (f" for {', '.join(self.labels)}" if self.labels else "") + self.unit


class Hyperparameters:
    """All hyperparameters of one GP.

    By default the sizes of the terms are `relative`: each has a signal-to-noise ratio `<term>.snr`, and one
    `variance` scales them all, which makes the mean and scale conjugate. Giving any `<term>.sd` or
    `<term>.variance` switches to independent sizes in the units of y.

    Attributes:
        kernel: the hyperparameters of the correlations and the sizes of the terms.
        variance: the total prior variance if `relative`, else fixed at 1.
        mean: None for the default, N(mean of y, variance / mean_precision).
    """

    def __init__(self, covariance: Covariance, data: Observations, y: Array, priors: Mapping[str, Any]) -> None:
        given = _gather(covariance, priors)
        absolute = [name for name in given if name.endswith((".sd", ".variance"))]
        ratios = [name for name in given if name.endswith(".snr") or name == "variance"]
        if absolute and ratios:
            raise InputError(
                f"{absolute[0]} is in the units of y, and {ratios[0]} belongs to relative sizes; use one kind"
            )
        self.relative = not absolute
        self.kernel = [h for factor in covariance.factors for h in _of_factor(factor, data, given)]
        for term in covariance.terms:
            names = [name for kind in AMPLITUDES if (name := f"{term.label}.{kind}") in given]
            if len(names) > 1:
                raise InputError(f"give only one of {' and '.join(names)}")
            if names:
                self.kernel.append(_checked(names[0], given[names[0]], zero=term.white))
            elif absolute:
                self.kernel.append(Hyperparameter(f"{term.label}.sd", defaults.amplitude(y, term.white)))
            elif term.label != "noise":
                self.kernel.append(Hyperparameter(f"{term.label}.snr", defaults.signal_to_noise()))
        self.kernel += [_of_field(name, prior, given) for name, prior in covariance.field_priors.items()]
        self.variance = _checked("variance", 1.0 if absolute else given.get("variance", defaults.total_variance(y)))
        self.mean = _checked("mean", given["mean"], positive=False) if "mean" in given else None
        self.mean_precision = 1.0 if self.relative else 0.25 / y.var()
        self._terms = [term.label for term in covariance.terms]

    def theta(self, free: Theta) -> dict[str, Array]:
        """Values of the free hyperparameters, with the fixed ones and each term's sd at `variance` = 1 added."""
        values = {h.name: free[h.name] if h.free else h.value for h in self.kernel}
        if not self.relative:
            return values | {
                f"{k}.sd": values[f"{k}.variance"] ** 0.5 for k in self._terms if f"{k}.variance" in values
            }
        ratios = {label: values.get(f"{label}.snr", 1.0) for label in self._terms}
        total = sum(ratio**2 for ratio in ratios.values()) ** 0.5
        return values | {f"{label}.sd": ratio / total for label, ratio in ratios.items()}


def _gather(covariance: Covariance, priors: Mapping[str, Any]) -> dict[str, Any]:
    """What the kernel's arguments and `priors` give, by variable name. `priors` wins."""
    known = ["mean", "variance", *covariance.field_priors]
    given: dict[str, Any] = {}
    for factor in covariance.factors:
        names = {key: f"{factor.label}.{key}" for key in factor.primitive.roles}
        known += names.values()
        given |= {names[key]: value for key, value in factor.primitive.given.items() if key in names}
    for term in covariance.terms:
        known += [name for kind in AMPLITUDES if (name := f"{term.label}.{kind}") != "noise.snr"]
        sizes = [(k, v) for f in term.factors for k, v in f.primitive.given.items() if k in AMPLITUDES]
        if len(sizes) > 1:
            raise InputError(f"the term {term.label} is given its size twice; a product has one size")
        given |= {f"{term.label}.{kind}": value for kind, value in sizes}
    given |= priors
    for name in given:
        if name not in known:
            raise unknown("hyperparameter", name, known)
    return given


def _of_factor(factor: Factor, data: Observations, given: Mapping[str, Any]) -> list[Hyperparameter]:
    columns, isotropic = list(factor.columns), factor.primitive.isotropic
    scales = defaults.InputScales(data.x[:, columns], isotropic)
    result = []
    for key, role in factor.primitive.roles.items():
        name = f"{factor.label}.{key}"
        each = len(columns) > 1 and role != "tail" and not isotropic
        labels = tuple(data.x_names[d] for d in columns) if each else ()
        dates = [data.dates[d] and role in ("length", "period", "spread") for d in columns]
        value = _in_input_units(name, given[name], dates) if name in given else scales.default(role)
        result.append(replace(_checked(name, value, labels), unit=" (dates in days)" * any(dates)))
    return result


def _of_field(name: str, default: dist.Distribution, given: Mapping[str, Any]) -> Hyperparameter:
    """A field's spread, or its array of weights, which may be fixed and otherwise keeps its prior."""
    if not default.shape():
        return _checked(name, given.get(name, default), zero=True)
    return Hyperparameter(name, array(name, given[name], default.shape()) if name in given else default)


def _in_input_units(name: str, value: Any, dates: list[bool]) -> Any:
    """Turn spans of time into days, and insist that dates have them and numbers do not."""
    if isinstance(value, dist.Distribution):
        return value
    values = list(value) if isinstance(value, list | tuple) or np.ndim(value) else [value] * len(dates)
    for item, date in zip(values, dates, strict=False):
        if date and in_days(item) is None:
            raise InputError(f"{name} is for dates, so {item} needs a unit, as in 1y or 30d (units: {UNITS})")
        if not date and in_days(item) is not None:
            raise InputError(f"{name} is {item}, and its input holds plain numbers; give it in their unit")
    numbers = [in_days(item) or item for item in values]
    return numbers[0] if len(set(map(str, numbers))) == 1 else numbers


def _checked(
    name: str, value: Any, labels: tuple[str, ...] = (), *, positive: bool = True, zero: bool = False
) -> Hyperparameter:
    shape = (len(labels),) if labels else ()
    if not isinstance(value, dist.Distribution):
        fixed = vector(name, value, len(labels) or 1).reshape(shape)
        if positive and np.any(fixed < 0 if zero else fixed <= 0):
            raise InputError(f"{name} must be positive, not {value}")
        return Hyperparameter(name, fixed, labels)
    if value.shape() not in ((), shape):
        raise InputError(f"the prior for {name} has shape {value.shape()}, and {name} has shape {shape}")
    if value.support.is_discrete:
        raise InputError(f"the prior for {name} is discrete; give a continuous one")
    support = getattr(value.support, "base_constraint", value.support)
    if positive and np.any(np.asarray(getattr(support, "lower_bound", -1.0)) < 0):
        if not isinstance(value, dist.LeftTruncatedDistribution.supported_types):
            raise InputError(f"the prior for {name} allows negative values; give one on the positive numbers")
        value = dist.TruncatedDistribution(value, low=0.0)
    return Hyperparameter(name, value, labels)
