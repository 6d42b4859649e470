"""The GP regression model."""

import copy
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from gausszoo.data.observations import require_variation
from gausszoo.errors import InputError, unknown
from gausszoo.models import expressions
from gausszoo.models.base import Draws, Reference
from gausszoo.models.checks import flag
from gausszoo.models.gp import defaults, kernels
from gausszoo.models.gp.covariance import Covariance, Theta
from gausszoo.models.gp.hyperparameters import Hyperparameters
from gausszoo.models.gp.likelihood import Level, Marginal, Scale
from gausszoo.models.gp.solvers import Dense
from gausszoo.models.tabular import Example, TabularModel, observe
from gausszoo.numerics import Array
from gausszoo.numerics.conjugate import GaussGamma
from gausszoo.numerics.gaussian import Gram
from gausszoo.numerics.predictive import Predictive
from gausszoo.runtime import parallel


class GP(TabularModel):
    """Gaussian-process regression with priors on all hyperparameters.

        θ ~ its priors                      lengthscales, periods, and each term's signal-to-noise ratio
        variance ~ InverseGamma(1, var y)
        mean ~ Normal(mean y, variance)
        y ~ Normal(mean, variance · (Σ snr_j² K_j(θ) + I) / (Σ snr_j² + 1))

    The program integrates out the function, and the mean and variance where their priors are conjugate.
    A fit draws the last two afterwards, and adds each term's `sd` in the units of y.

    Args:
        x: (N,) or (N, D) numbers or dates.
        kernel: a `Kernel`, or its expression. A noise term is added if it has none.
        priors: by variable name, a NumPyro distribution, its expression, or a fixed value.
        transform: "log" to model log y. Predictions and the evidence are still for y.
        conjugate: freeze θ at its prior medians, which leaves a closed-form posterior.
    """

    name = "gp"
    example = Example("nile", {"kernel": "matern32"})

    def __init__(
        self,
        x: Any,
        y: Any = None,
        kernel: kernels.Kernel | str = "se",
        *,
        priors: Mapping[str, Any] | None = None,
        transform: str | None = None,
        conjugate: bool = False,
    ) -> None:
        self.data, _ = observe(x, y)
        self.data.require_one_target()
        self.data.require_rows(3)
        require_variation(self.data.x_names + self.data.y_names, np.hstack([self.data.x, self.data.y]))
        self.log = _is_log(transform, self.data.y, self.data.y_names[0])
        self.y = np.log(self.data.y[:, 0]) if self.log else self.data.y[:, 0]
        self.centre, self.origin = float(self.y.mean()), self.data.x.mean(axis=0)

        self.kernel = kernel if isinstance(kernel, kernels.Kernel) else kernels.parse(str(kernel))
        given = _priors(priors)
        self.covariance = Covariance(self.kernel, self.data)
        self.hyper = Hyperparameters(self.covariance, self.data, self.y, given)
        self.solver = Dense(self.covariance, self._points(self.data.x))
        if flag("conjugate", conjugate):
            self.hyper.kernel = [h.frozen() for h in self.hyper.kernel]
            if self._conjugate_prior is None:
                raise InputError(
                    "the conjugate case needs the default prior on mean, an InverseGamma on variance, and the "
                    "sizes of terms as snr, not as sd or variance"
                )
        self.frozen = not any(h.free for h in self.hyper.kernel)
        self.integrates = not self.frozen  # otherwise a sampler would have nothing to sample
        self.prediction_draws = int(np.clip(1e12 / len(self.y) ** 3, 100, 1000))
        self.settings = {
            "kernel": self.kernel.text(),
            "priors": {name: expressions.to_text(value) for name, value in given.items()},
            "transform": transform,
            "conjugate": conjugate,
        }

    def __call__(self) -> None:
        hyper = self.hyper
        theta = self._theta({h.name: h.sample() for h in hyper.kernel})
        if self._integrates_variance:
            scale = Scale(hyper.variance.value.rate, hyper.variance.value.concentration)
        else:
            scale = Scale(hyper.variance.sample(), None)
        if hyper.mean is not None:
            level = Level(hyper.mean.sample(), None)
        elif self.integrates:
            level = Level(self.centre, hyper.mean_precision)
        else:
            level = Level(
                numpyro.sample(
                    "mean", dist.Normal(self.centre, jnp.sqrt(scale.value / hyper.mean_precision))
                ),
                None,
            )
        marginal = Marginal(
            len(self.y),
            self.centre,
            partial(self._gram, theta),
            partial(self.solver.matrix, theta),
            level,
            scale,
        )
        if self.integrates:
            numpyro.deterministic("_conditional", jnp.array(marginal.condition(self.y)[:3]))
        observed = (
            dist.TransformedDistribution(marginal, dist.transforms.ExpTransform()) if self.log else marginal
        )
        numpyro.sample("y", observed, obs=self.data.y[:, 0])

    def complete(self, values: Draws, rng: np.random.Generator) -> Draws:
        hyper, drawn = self.hyper, {}
        variance = values.get("variance", hyper.variance.value)
        if self.integrates:
            loc, precision, quadratic = values["_conditional"].T
            if self._integrates_variance:
                shape = variance.concentration + len(self.y) / 2
                variance = drawn["variance"] = (variance.rate + quadratic / 2) / rng.gamma(
                    shape, size=len(loc)
                )
            if hyper.mean is None:
                drawn["mean"] = rng.normal(loc, np.sqrt(variance / precision))
        theta = self._theta({h.name: values.get(h.name, h.value) for h in hyper.kernel})
        sds = {
            name: theta[name] * np.sqrt(variance)
            for term in self.covariance.terms
            if (name := f"{term.label}.sd")
        }
        return drawn | {name: sd for name, sd in sds.items() if np.ndim(sd)}

    def explicit(self) -> "GP":
        model = copy.copy(self)
        model.integrates = False
        return model

    def reference(self) -> Reference | None:
        if not self.frozen or self._conjugate_prior is None:
            return None
        posterior, log_evidence = self._conjugate_prior.update_gram(
            self._frozen_gram, len(self.y), self.centre
        )
        return Reference(posterior, log_evidence - self.log * self.y.sum())

    def components(self, draws: Draws, x: Array, latent: bool) -> Predictive:
        new = self._points(x)

        def one(theta: Theta, residual: Array) -> tuple[Array, Array]:
            mean, variance = self.solver.conditional(theta, residual, new)
            return mean, variance if latent else variance + self.covariance.noise(theta, new)

        return self._mixture(one, draws)

    def left_out(self, draws: Draws) -> Predictive:
        return self._mixture(self.solver.leave_one_out, draws)

    def exact_predictive(self, x: Array, latent: bool) -> Predictive:
        posterior: Any = self.reference().posterior  # type: ignore[union-attr]
        if self.log:  # exp of a Student-t has no mean or sd, so mix log-normals as other methods do
            draws = posterior.sample(np.random.default_rng(0), self.prediction_draws)
            return self.components(draws | self.complete(draws, np.random.default_rng(0)), x, latent)
        theta, new = self._frozen_theta, self._points(x)
        solve = jax.jit(jax.vmap(lambda vector: self.solver.conditional(theta, vector, new)))
        (shift, explained), (variance, _) = solve(np.stack([self.y - posterior.mu, np.ones(len(self.y))]))
        variance += (1 - explained) ** 2 / posterior.lam + (not latent) * self.covariance.noise(theta, new)
        parts = (posterior.mu + shift, jnp.sqrt(posterior.b / posterior.a * variance))
        return Predictive(*(np.asarray(part)[None, :, None] for part in parts), df=2 * posterior.a)

    def hints(self) -> list[dict[str, Array]]:
        """The likelihood is so narrow in a period that a search from the prior would miss it."""
        found: list[dict[str, Array]] = []
        for factor in self.covariance.factors:
            for h in self.hyper.kernel:
                if h.name == f"{factor.label}.period" and h.free and len(factor.columns) == 1:
                    x = self.solver.points[factor.columns[0]]
                    prior = defaults.InputScales(x[:, None], False).default("period")
                    periods = defaults.strong_periods(x, self.y, float(prior.low), float(prior.high))
                    found += [{h.name: period} for period in periods]
        return found

    def axes(self) -> dict[str, dict[str, list[str]]]:
        return {
            h.name: {
                "input" if h.labels == self.data.x_names else f"{h.name.split('.')[0]}.input": list(h.labels)
            }
            for h in self.hyper.kernel
            if h.labels
        }

    def title(self) -> str:
        return f"{super().title()}, kernel {self.kernel}"

    def priors(self) -> dict[str, str]:
        hyper = self.hyper
        width = "sqrt(variance)" if hyper.relative else f"{hyper.mean_precision**-0.5:.4g}"
        listed = {h.name: str(h) for h in hyper.kernel + [hyper.variance] * hyper.relative}
        return listed | {"mean": str(hyper.mean or f"~ Normal({self.centre:.6g}, sd = {width})")}

    def notes(self) -> list[str]:
        return super().notes() + [f"mean, variance and sds describe log({self.data.y_names[0]})"] * self.log

    @property
    def _integrates_variance(self) -> bool:
        return self.integrates and type(self.hyper.variance.value) is dist.InverseGamma

    @property
    def _conjugate_prior(self) -> GaussGamma | None:
        prior = self.hyper.variance.value
        if self.hyper.mean is not None or type(prior) is not dist.InverseGamma:
            return None
        return GaussGamma(
            self.centre, self.hyper.mean_precision, float(prior.concentration), float(prior.rate)
        )

    def _points(self, x: Array) -> Array:
        return (x - self.origin).T

    def _theta(self, values: Theta) -> dict[str, Array]:
        """Add each term's sd at `variance` = 1."""
        labels = [term.label for term in self.covariance.terms]
        if not self.hyper.relative:
            variances = {
                f"{k}.sd": values[f"{k}.variance"] ** 0.5 for k in labels if f"{k}.variance" in values
            }
            return {**values, **variances}
        ratios = {label: values.get(f"{label}.snr", 1.0) for label in labels}
        total = sum(ratio**2 for ratio in ratios.values()) ** 0.5
        return {**values, **{f"{label}.sd": ratio / total for label, ratio in ratios.items()}}

    @property
    def _frozen_theta(self) -> Theta:
        return self._theta({h.name: h.value for h in self.hyper.kernel})

    @cached_property
    def _frozen_gram(self) -> Gram:
        vectors = np.column_stack([self.y - self.centre, np.ones(len(self.y))])
        with jax.ensure_compile_time_eval():
            return jax.tree.map(np.asarray, jax.jit(self.solver.gram)(self._frozen_theta, vectors))

    def _gram(self, theta: Theta, y: Array) -> Gram:
        if self.frozen and isinstance(y, np.ndarray) and np.array_equal(y, self.y):
            return self._frozen_gram
        return self.solver.gram(theta, jnp.column_stack([y - self.centre, jnp.ones(len(y))]))

    def _mixture(self, one: Callable[[Theta, Array], tuple[Array, Array]], draws: Draws) -> Predictive:
        """Apply `one`, which takes hyperparameters and residuals to a mean and variance, to each draw."""
        fixed = self._theta({h.name: draws.get(h.name, h.value) for h in self.hyper.kernel})
        level = self.hyper.mean

        @jax.jit
        def given(draw: Theta) -> tuple[Array, Array]:
            loc = draw["mean"] if level is None or level.free else level.value
            mean, variance = one({name: draw.get(name, value) for name, value in fixed.items()}, self.y - loc)
            return loc + mean, jnp.sqrt(variance)

        def component(i: int) -> Array:
            return np.asarray(jax.device_get(given({name: value[i] for name, value in draws.items()})))

        count = max(map(len, draws.values()), default=1)
        loc, sd = np.moveaxis(np.array([component(0), *parallel(component, range(1, count))]), 1, 0)
        return Predictive(loc[..., None], sd[..., None], log=self.log)


def _is_log(transform: object, y: Array, name: str) -> bool:
    if transform not in (None, "none", "log"):
        raise unknown("transform", transform, ["log", "none"])
    if transform == "log" and y.min() <= 0:
        raise InputError(f"transform=log needs positive values, and column {name!r} has {y.min():g}")
    return transform == "log"


def _priors(priors: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(priors, Mapping | None):
        raise InputError(f"priors must map names to distributions or values, not {priors!r}")
    return {
        name: expressions.parse(value, expressions.DISTRIBUTIONS, "prior") if isinstance(value, str) else kernels.spans_as_text(value)
        for name, value in (priors or {}).items()
    }
