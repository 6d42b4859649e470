"""The GP regression model."""

import copy
from collections.abc import Mapping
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
from gausszoo.models.base import Draws, Reference, Review
from gausszoo.models.checks import count, flag
from gausszoo.models.gp import defaults, gap, kernels, routes
from gausszoo.models.gp.covariance import Covariance, Theta
from gausszoo.models.gp.grids import Toeplitz
from gausszoo.models.gp.hyperparameters import Hyperparameters
from gausszoo.models.gp.inducing import Collapsed, Minibatch
from gausszoo.models.gp.likelihood import Level, Marginal, Scale
from gausszoo.models.gp.pilot import Pilot
from gausszoo.models.gp.prediction import Predictor
from gausszoo.models.gp.solver import Solver
from gausszoo.models.tabular import Example, TabularModel, listed, observe
from gausszoo.numerics import Array
from gausszoo.numerics.compilation import compiled
from gausszoo.numerics.conjugate import GaussGamma
from gausszoo.numerics.gaussian import Gram
from gausszoo.numerics.predictive import Predictive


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
        inducing: the number of inducing points, or 0 for the exact likelihood. Default: exact up to 3,000
            rows (10,000 on a regular grid or with θ fixed), and then as many as the data needs, up to 512.
        batch: rows in each step of svi, or 0 for all. Default: 1,024 above 20,000 rows.
    """

    name = "gp"
    legend = (
        "A lengthscale is the distance over which a term changes much. A term's sd is its size in the units "
        "of the target, snr is that size over the noise sd, and variance is the total of all terms."
    )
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
        inducing: int | str = "auto",
        batch: int | str = "auto",
        _plan: Mapping[str, Any] | None = None,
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
        self.covariance = self._covariance()
        self.hyper = Hyperparameters(self.covariance, self.data, self.y, given)
        if flag("conjugate", conjugate):
            for h in self.hyper.kernel:
                if "Unsaved" in expressions.to_text(h.value):
                    raise InputError(f"the prior for {h.name} cannot be saved, and so not frozen; give it a value")
            self.hyper.kernel = [h.frozen() for h in self.hyper.kernel]
            if self._conjugate_prior is None:
                raise InputError(
                    "the conjugate case needs the default prior on mean, an InverseGamma on variance, and "
                    "the sizes of terms as snr, not as sd or variance"
                )
        self.frozen = not any(h.free for h in self.hyper.kernel)
        self.integrates = not self.frozen  # otherwise a sampler would have nothing to sample
        self.plan = _plan
        self.solver = self._solver(count("inducing", inducing, routes.MOST_INDUCING), count("batch", batch, 100_000))
        self.bounded = self.searched = not self.solver.exact
        self.minibatch = isinstance(self.solver, Minibatch)
        self.prediction_draws = int(np.clip(6e11 / self.solver.flops, 50, 1000))
        self.settings = {
            "kernel": self.kernel.text(),
            "priors": {name: expressions.to_text(value) for name, value in given.items()},
            "transform": transform,
            "conjugate": conjugate,
            "inducing": inducing,
            "batch": batch,
            "_plan": self.plan,
        }

    def __call__(self) -> None:
        hyper = self.hyper
        theta = hyper.theta({h.name: h.sample() for h in hyper.kernel})
        if self._integrates_variance:
            scale = Scale(hyper.variance.value.rate, hyper.variance.value.concentration)
        else:
            scale = Scale(hyper.variance.sample(), None)
        if hyper.mean is not None:
            level = Level(hyper.mean.sample(), None)
        elif self.integrates:
            level = Level(self.centre, hyper.mean_precision)
        else:
            sd = jnp.sqrt(scale.value / hyper.mean_precision)
            level = Level(numpyro.sample("mean", dist.Normal(self.centre, sd)), None)
        own = self._frozen_gram if self.frozen else self.solver.gram(theta, self.solver.vectors)
        matrix = partial(self.covariance.matrix, theta, self.solver.points)
        marginal = Marginal(len(self.y), self.centre, partial(self._gram, theta, own), matrix, level, scale, self.log)
        if self.integrates:
            numpyro.deterministic("_conditional", jnp.array(marginal.condition(own)[:3]))
        numpyro.sample("y", marginal, obs=self.data.y[:, 0])

    def complete(self, values: Draws, rng: np.random.Generator) -> Draws:
        hyper, drawn = self.hyper, {}
        variance = values.get("variance", hyper.variance.value)
        if self.integrates:
            loc, precision, quadratic = values["_conditional"].T
            if self._integrates_variance:
                shape = variance.concentration + len(self.y) / 2
                variance = drawn["variance"] = (variance.rate + quadratic / 2) / rng.gamma(shape, size=len(loc))
            if hyper.mean is None:
                drawn["mean"] = rng.normal(loc, np.sqrt(variance / precision))
        theta = hyper.theta(values)
        names = [f"{term.label}.sd" for term in self.covariance.terms]
        return drawn | {name: sd for name in names if np.ndim(sd := theta[name] * np.sqrt(variance))}

    def explicit(self) -> "GP":
        model = copy.copy(self)
        model.integrates = False
        return model

    def reference(self) -> Reference | None:
        if not self.frozen or self._conjugate_prior is None:
            return None
        posterior, log_evidence = self._conjugate_prior.update_gram(self._frozen_gram, len(self.y), self.centre)
        return Reference(posterior, log_evidence - self.log * self.y.sum())

    def components(self, draws: Draws, x: Array, latent: bool) -> Predictive:
        return self._predictor.mixture(draws, self.points(x), latent)

    def left_out(self, draws: Draws, rows: Array) -> Predictive:
        return self._predictor.left_out(draws, rows)

    def exact_predictive(self, x: Array, latent: bool) -> Predictive:
        posterior: Any = self.reference().posterior  # type: ignore[union-attr]
        return self._predictor.conjugate(posterior, self.points(x), latent)

    def review(self, draws: Draws) -> Review:
        if not isinstance(self.solver, Collapsed):
            return Review({}, [])
        typical = {name: np.median(value, axis=0) for name, value in draws.items()}
        variance = float(typical.get("variance", self.hyper.variance.frozen().value))
        return gap.review(self.solver, self.hyper.theta(typical), variance, self.hyper.mean_precision)

    def hints(self) -> list[dict[str, Array]]:
        if self.plan:
            return [{name: np.asarray(value) for name, value in self.plan["anchor"].items()}]
        return self._period_hints

    @cached_property
    def _period_hints(self) -> list[dict[str, Array]]:
        """The likelihood is so narrow in a period that a search from the prior would miss it."""
        free, found = {h.name: h for h in self.hyper.kernel if h.free}, []
        for factor in self.covariance.factors:
            if (h := free.get(f"{factor.label}.period")) and len(factor.columns) == 1:
                x = self.data.x[:, factor.columns[0]] - self.origin[factor.columns[0]]
                low, high = (float(h.frozen(level).value) for level in (1e-4, 1 - 1e-4))
                found += [{h.name: period} for period in defaults.strong_periods(x, self.y, low, high)]
        return found

    def axes(self) -> dict[str, dict[str, list[str]]]:
        return {
            h.name: {"input" if h.labels == self.data.x_names else f"{h.name.split('.')[0]}.input": list(h.labels)}
            for h in self.hyper.kernel
            if h.labels
        }

    def title(self) -> str:
        return f"{super().title()}, kernel {self.kernel}"

    def priors(self) -> dict[str, str]:
        hyper = self.hyper
        width = "sqrt(variance)" if hyper.relative else f"{hyper.mean_precision**-0.5:.4g}"
        named = {h.name: str(h) for h in hyper.kernel + [hyper.variance] * hyper.relative}
        return named | {"mean": str(hyper.mean or f"~ Normal({self.centre:.6g}, sd = {width})")}

    def notes(self) -> list[str]:
        logged = [f"mean, variance and sds describe log({self.data.y_names[0]})"] * self.log
        return super().notes() + logged + self.solver.notes()

    def points(self, x: Array) -> Array:
        """(N, D) inputs as the covariance takes them."""
        return np.ascontiguousarray((x - self.origin).T)

    def _covariance(self) -> Covariance:
        return Covariance(self.kernel, self.data)

    def _solver(self, inducing: int | None, batch: int | None) -> Solver:
        n = len(self.y)
        parts = self.covariance, self.points(self.data.x), np.column_stack([self.y - self.centre, np.ones(n)])
        if self.plan is None:
            if inducing == 0 and batch:
                raise InputError("batch needs inducing points; leave out inducing=0")
            if not (inducing or batch) and (inducing == 0 or n <= routes.MOST_SINGLE_PASS):
                exact = routes.exact_solver(*parts)
                if inducing == 0 or n <= routes.MOST_DENSE or self.frozen or isinstance(exact, Toeplitz):
                    return exact
            pilot = Pilot(self.covariance, self.hyper, *parts[1:])
            rows, anchor = pilot.plan(inducing or routes.INDUCING, self.hints(), fill=bool(inducing))
            batch = routes.BATCH * (n > routes.MOST_COLLAPSED) if batch is None else batch
            self.plan = {"rows": rows.tolist(), "anchor": {k: listed(v) for k, v in anchor.items()}, "batch": batch}
        chosen = parts[1][:, self.plan["rows"]]
        if self.plan["batch"] and not self.frozen:
            return Minibatch(*parts, chosen, self.hyper.theta(self.hints()[0]), self.plan["batch"])
        return Collapsed(*parts, chosen)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.solver, self.hyper, self.centre, self.log)

    @property
    def _integrates_variance(self) -> bool:
        return self.integrates and type(self.hyper.variance.value) is dist.InverseGamma

    @property
    def _conjugate_prior(self) -> GaussGamma | None:
        prior = self.hyper.variance.value
        if self.hyper.mean is not None or type(prior) is not dist.InverseGamma:
            return None
        return GaussGamma(self.centre, self.hyper.mean_precision, float(prior.concentration), float(prior.rate))

    @cached_property
    def _frozen_gram(self) -> Gram:
        with jax.core.eval_context():  # the first call may come from inside a trace
            return jax.device_get(compiled(self.solver.gram)(self.hyper.theta({}), self.solver.vectors))

    def _gram(self, theta: Theta, own: Gram, y: Array) -> Gram:
        """The Gram pair of any targets, where `own` is that of the model's."""
        if isinstance(y, np.ndarray) and np.array_equal(y, self.data.y[:, 0]):
            return own
        return self.solver.gram(
            theta, jnp.column_stack([(jnp.log(y) if self.log else y) - self.centre, jnp.ones(len(y))])
        )


def _is_log(transform: object, y: Array, name: str) -> bool:
    if transform not in (None, "none", "log"):
        raise unknown("transform", transform, ["log", "none"])
    if transform == "log" and y.min() <= 0:
        raise InputError(f"transform=log needs positive values, and column {name!r} has {y.min():g}")
    return transform == "log"


def _priors(priors: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(priors, Mapping | None):
        raise InputError(f"priors must map names to distributions or values, not {priors!r}")
    read = partial(expressions.parse, names=expressions.DISTRIBUTIONS, kind="prior")
    return {k: read(v) if isinstance(v, str) else kernels.spans_as_text(v) for k, v in (priors or {}).items()}
