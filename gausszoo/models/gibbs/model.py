"""The non-stationary GP."""

import copy
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from gausszoo.errors import InputError, unknown
from gausszoo.models.base import Draws
from gausszoo.models.checks import count, number
from gausszoo.models.gibbs.covariance import FIELDS, Fields, GibbsCovariance
from gausszoo.models.gp import GP, kernels
from gausszoo.models.gp.covariance import Covariance, Theta, columns_of
from gausszoo.models.gp.pilot import Pilot
from gausszoo.models.tabular import QUANTILES, Example, listed
from gausszoo.numerics import Array
from gausszoo.numerics.basis import Basis
from gausszoo.numerics.compilation import compiled

_MOST_BASIS = 150
_CHUNK = 8192


class GibbsGP(GP):
    """A GP whose lengthscales, amplitude and noise vary smoothly over the inputs.

        spread_f ~ Exponential(1.5)         for each field f; zero is the stationary GP
        weights_f ~ Normal(0, I)
        f(x) = spread_f · basis(x) · weights_f
        ℓ_d(x) = lengthscale_d · exp f_d(x),   amplitude(x) = sd · exp f_a(x),   noise(x) = noise.sd · exp f_n(x)
        k(x, x′) = amplitude(x) amplitude(x′) ∏_d sqrt(2 ℓ_d ℓ′_d / (ℓ_d² + ℓ′_d²)) · form(r)
        r² = Σ_d 2 (x_d - x′_d)² / (ℓ_d² + ℓ′_d²)

    Everything else is as in `GP`.

    Args:
        kernel: one `gibbs` in it is the part that varies, over its own columns. If there is none, the first
            `se` or Matérn becomes it.
        vary: any of "lengthscale", "amplitude" and "noise", as a list or joined by commas; or "none".
        basis: functions in each field, besides one that acts only outside the data. Default: 12 for one input,
            and 32 for more.
        reach: the fields' own lengthscale, as a share of each input's range.
        conjugate: freeze the fields too, at zero unless `priors` fixes their weights.
    """

    name = "gibbs-gp"
    legend = (
        f"{GP.legend} Here those are typical values, and a field's spread is the sd of the log of the factor by "
        "which they vary: near zero, the data ask for no variation. A point estimate holds the spreads fixed."
    )
    example = Example("interest")

    def __init__(
        self,
        x: Any,
        y: Any = None,
        kernel: kernels.Kernel | str = "gibbs",
        *,
        vary: Sequence[str] | str | None = ",".join(FIELDS),
        basis: int | str = "auto",
        reach: float = 0.2,
        priors: Mapping[str, Any] | None = None,
        transform: str | None = None,
        conjugate: bool = False,
        inducing: int | str = "auto",
        batch: int | str = "auto",
        _plan: Mapping[str, Any] | None = None,
        _basis: Mapping[str, Any] | None = None,
    ) -> None:
        self.vary, self._size, self._saved_basis = _field_names(vary), count("basis", basis, _MOST_BASIS), _basis
        self.reach = number("reach", reach, above=0)
        if self._size == 0:
            self.vary = ()
        super().__init__(
            x,
            y,
            kernel,
            priors=priors,
            transform=transform,
            conjugate=conjugate,
            inducing=inducing,
            batch=batch,
            _plan=_plan,
        )
        # With few weights the methods' own restarts are affordable, and they check each other.
        self.searched |= len(self.vary) * self.basis.size > 25 and not self.frozen
        self.hidden = tuple(f"{name}_field.weights" for name in self.vary)
        saved = {name: listed(value) for name, value in vars(self.basis).items()}
        self.settings |= {"vary": list(self.vary), "basis": basis, "reach": reach, "_basis": saved}

    def fields(self, draws: Draws, x: Array) -> dict[str, Array]:
        """Each draw's `lengthscale[<input>]`, `amplitude` and `noise` at (M, D) numeric inputs, as (S, M) arrays.

        The last two are the sds of the whole signal and of the noise, in the units of y or, if transformed, log y.
        """
        covariance, points = self.covariance, self.points(x)

        def one(theta: Theta, variance: Array) -> Array:
            typical = jnp.reshape(theta[f"{self._label}.lengthscale"], (-1, 1))
            sds = jnp.sqrt(
                variance * jnp.array([covariance.signal(theta, points, points), covariance.noise(theta, points)])
            )
            return jnp.vstack([typical * jnp.exp(self._fields("lengthscale", theta, points)), sds])

        names = [*(f"lengthscale[{self.data.x_names[d]}]" for d in self.columns), "amplitude", "noise"]
        return dict(zip(names, self._each(one, draws).swapaxes(0, 1), strict=True))

    def kernel_matrix(self, draws: Draws, x: Array) -> Array:
        """(S, M, M): each draw's prior covariance of the function between (M, D) numeric inputs."""
        points = self.points(x)
        return self._each(lambda theta, variance: variance * self.covariance.cross(theta, points, points), draws)

    def describe_fields(self, draws: Draws, x: Any) -> pd.DataFrame:
        inputs, parts = self.data.new_rows(x, None)[0], [pd.DataFrame()]
        complete = np.flatnonzero(~np.isnan(inputs).any(axis=1))
        for rows in (complete[start : start + _CHUNK] for start in range(0, len(complete), _CHUNK)):
            fields = self.fields(draws, inputs[rows]).items()
            columns = {f"{k}_{label}": np.quantile(v, p, axis=0) for k, v in fields for label, p in QUANTILES.items()}
            parts.append(pd.DataFrame(columns, index=rows))
        return pd.concat(parts).reindex(range(len(inputs)))

    def points(self, x: Array) -> Array:
        return np.vstack([super().points(x), self.basis((x - self.origin)[:, self.columns]).T])

    def explicit(self) -> "GibbsGP":
        """Holds the spreads at their prior medians. An optimiser would inflate them, to make the weights look small."""
        self.hints()  # so that the copy shares the search
        model = cast(GibbsGP, super().explicit())
        model.hyper = copy.copy(self.hyper)
        model.hyper.kernel = [h.frozen() if h.name.endswith("_field.spread") else h for h in self.hyper.kernel]
        return model

    def complete(self, values: Draws, rng: np.random.Generator) -> Draws:
        rows = max(map(len, values.values()), default=1)
        held = {
            h.name: np.full(rows, h.value) for h in self.hyper.kernel if h.name.endswith("_field.spread") and not h.free
        }
        return {**super().complete(values, rng), **held}

    def hints(self) -> list[dict[str, Array]]:
        return super().hints() if self.plan or not self.searched else [self._pilot]

    def priors(self) -> dict[str, str]:
        weights = {h.name: h for h in self.hyper.kernel if h.name in self.hidden}
        about = f"for {self.basis.size} smooth functions"
        return super().priors() | {k: f"{'~ Normal(0, 1)' if h.free else 'fixed'}, {about}" for k, h in weights.items()}

    @cached_property
    def _pilot(self) -> dict[str, Array]:
        solver = self.solver
        pilot = Pilot(self.covariance, self.hyper, solver.points, solver.vectors)
        return pilot.search(lambda theta: solver.gram(theta, solver.vectors), len(self.y), super().hints())

    def _covariance(self) -> Covariance:
        self.kernel, gibbs = kernels.with_gibbs(self.kernel)
        self.columns = list(columns_of(gibbs, self.data))
        if self._saved_basis:
            self.basis = Basis(**{name: np.asarray(value) for name, value in self._saved_basis.items()})  # type: ignore[arg-type]
        else:
            x, d = (self.data.x - self.origin)[:, self.columns], len(self.columns)
            bulk = np.array([np.ptp(np.quantile(np.unique(column), [0.05, 0.95])) for column in x.T])
            ranges = np.minimum(np.ptp(x, axis=0), 1.5 * bulk)  # a far row must not flatten the fields
            ranges = np.full(d, ranges.max()) if gibbs.isotropic else ranges
            size = (12 if d == 1 else 32) if self._size is None else self._size
            self.basis = Basis.of(x, self.reach * max(1, d / 2) ** 0.5 * ranges, size)
        self._fields = Fields(self.vary, len(self.columns), self.basis.size, gibbs.isotropic)
        covariance = GibbsCovariance(self.kernel, self.data, self._fields)
        self._label = next(factor.label for factor in covariance.factors if factor.primitive is gibbs)
        return covariance

    def _each(self, one: Any, draws: Draws) -> Array:
        """Map a function of the hyperparameters and the variance over the draws."""
        scale = self.hyper.variance

        def given(draw: Theta) -> Array:
            return one(self.hyper.theta(draw), draw["variance"] if scale.free else scale.value)

        return np.asarray(compiled(lambda all_: jax.lax.map(given, all_))(dict(draws) or {"": np.zeros(1)}))


def _field_names(vary: Sequence[str] | str | None) -> tuple[str, ...]:
    if not isinstance(vary, str | list | tuple | None):
        raise InputError(f"vary must name fields, as in lengthscale,noise, not {vary!r}")
    names = vary.replace(",", " ").lower().split() if isinstance(vary, str) else vary or []
    for name in names:
        if name not in (*FIELDS, "none"):
            raise unknown("field", name, FIELDS)
    return tuple(name for name in FIELDS if name in names)
