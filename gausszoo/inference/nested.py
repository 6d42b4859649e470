"""Nested sampling, by dynesty, from the program's own priors."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import stats

from gausszoo.errors import InferenceError
from gausszoo.inference.checks import covers_modes, enough_draws
from gausszoo.inference.method import Evidence, Method, Problem, Result, graded
from gausszoo.inference.modes import find_modes
from gausszoo.inference.target import Target
from gausszoo.models.tracing import Structure
from gausszoo.numerics import Array, weights
from gausszoo.runtime import parallel, progress

_MOST_DIMENSIONS, _MOST_BY_DEFAULT = 60, 30


class _Run(NamedTuple):
    results: Any
    calls: int
    failures: int
    """Likelihoods that came out as NaN."""
    finished: bool


@dataclass(frozen=True, kw_only=True)
class Nested(Method):
    """Independent nested-sampling runs, merged. Their scatter checks the stated error.

    Attributes:
        live: live points in each run. Default: 200, or ten a dimension if that is more.
        dynamic: after the first pass, add points where the posterior has its mass.
        walks: steps that make each new point. Default: 15 and two a dimension.
        dlogz: stop when the live points could change the log evidence by less than this.
        max_calls: the most likelihood evaluations of one run.
    """

    name = "nested"
    least: ClassVar = {"live": 10, "walks": 2}
    live: int | None = None
    repeats: int = 4
    dynamic: bool = False
    walks: int | None = None
    dlogz: float = 0.1
    max_calls: int = 10_000_000
    draws: int = 4000

    def refuse(self, structure: Structure) -> str | None:
        for site in structure.latents:
            if not site.proper:
                return f"the prior of {site.name!r} is improper, so there is no evidence to integrate"
            if not site.has_quantile:
                return f"no map from the unit cube is known for the {site.prior} prior of {site.name!r}"
        if structure.dim > _MOST_DIMENSIONS:
            return f"it serves {_MOST_DIMENSIONS} dimensions, not {structure.dim}"
        if structure.dim > _MOST_BY_DEFAULT and self.live is None:
            return f"it is very slow in {structure.dim} dimensions; set nested.live to run it all the same"
        return super().refuse(structure)

    def run(self, target: Target, rng: np.random.Generator) -> Result:
        from dynesty.utils import merge_runs

        modes = find_modes(target, rng)
        target.cube_likelihood(np.full((1, target.dim), 0.5))
        live = self.live or max(200, 10 * target.dim)
        with progress(self.name, None, "likelihoods") as bar:
            runs = parallel(lambda own: self._repeat(target, live, own, bar), rng.spawn(self.repeats))
        merged = merge_runs([run.results for run in runs], print_progress=False) if len(runs) > 1 else runs[0].results

        chosen = weights.resample(merged.importance_weights(), self.draws, rng)
        distinct, index = np.unique(chosen, return_inverse=True)
        points = target.evaluate(target.from_cube(merged.samples_u[distinct])).take(index)
        ess = min(weights.kish(merged.importance_weights()), weights.kish(np.bincount(chosen)))

        values, errors = np.array([(run.results.logz[-1], run.results.logzerr[-1]) for run in runs]).T
        error, more = float(merged.logzerr[-1]), "Raise nested.live and nested.walks."
        problems = self._finished(runs) + covers_modes(target, modes, points, more)
        if self.repeats > 1:
            error = max(error, values.std(ddof=1) / np.sqrt(self.repeats))
            surprise = stats.chi2.sf(np.sum(((values - values.mean()) / errors) ** 2), self.repeats - 1)
            message = f"The repeats differ in log evidence by {np.ptp(values):.2f}, more than their errors allow."
            problems += graded(surprise, 1e-3, 1e-6, message, more)
            means = np.array(
                [run.results.importance_weights() @ target.from_cube(run.results.samples_u) for run in runs]
            )
            scatter = means.std(axis=0, ddof=1) / np.sqrt(self.repeats) / points.z.std(axis=0)
            worst = target.labels[scatter.argmax()]
            message = f"Independent repeats disagree: the mean of {worst} is uncertain by {scatter.max():.2f} sds."
            problems += graded(scatter.max(), 0.1, 0.25, message, more)
            ess = min(ess, 1 / np.mean(scatter**2))  # Kish's measure misses correlated walks and lost modes
        else:
            problems.append(Problem("warn", "One run cannot show that it found every peak.", "Raise nested.repeats."))
        table = [
            {"repeat": i + 1, "log evidence": values[i], "error": errors[i], "likelihood calls": run.calls}
            for i, run in enumerate(runs)
        ]
        summary = f"{self.repeats} {'dynamic' if self.dynamic else 'static'} runs of {live} live points, merged."
        evidence = Evidence(float(merged.logz[-1]), error, "estimate")
        return Result(
            points, "weighted", summary, ess, problems + enough_draws(ess, more), evidence, details={"repeats": table}
        )

    def _repeat(self, target: Target, live: int, rng: np.random.Generator, bar: Any) -> _Run:
        import dynesty

        from gausszoo.inference.walk import BatchedWalk

        tally = {"calls": 0, "failures": 0}

        def likelihood(u: Array) -> Array:
            values = target.cube_likelihood(u)
            tally["calls"] += len(u)
            tally["failures"] += int(np.isnan(values).sum())
            bar.update(len(u))
            return np.where(np.isfinite(values), values, -np.inf)  # dynesty mishandles NaN

        u = rng.random((live, target.dim))
        first = [u, u.copy(), likelihood(u)]
        if not np.isfinite(first[2]).any():
            raise InferenceError(f"the likelihood is zero or not a number at all of {live} draws from the prior")
        # dynesty's parameters are the cube itself: the priors are inside `likelihood`.
        problem = (lambda point: float(likelihood(point[None])[0]), lambda point: point, target.dim)
        options = {
            "nlive": live,
            "sample": BatchedWalk(walks=self.walks or 15 + 2 * target.dim, likelihood=likelihood),
            "bootstrap": 0,
            "first_update": {"min_ncall": 0, "min_eff": 101},
            "pool": SimpleNamespace(map=lambda function, items: list(map(function, items))),
            "queue_size": max(2, min(target.cost.pick(64, 8, 4), live // 3)),
            "rstate": rng,
        }
        quiet = {"maxcall": self.max_calls, "print_progress": False}
        if self.dynamic:
            sampler = dynesty.DynamicNestedSampler(*problem, **options)
            wanted = max(2000, 2 * self.draws // self.repeats)
            sampler.run_nested(dlogz_init=self.dlogz, live_points=first, n_effective=wanted, **quiet)
        else:
            sampler = dynesty.NestedSampler(*problem, live_points=first, **options)
            sampler.run_nested(dlogz=self.dlogz, save_bounds=False, **quiet)
        return _Run(sampler.results, tally["calls"], tally["failures"], sampler.ncall < self.max_calls)

    def _finished(self, runs: list[_Run]) -> list[Problem]:
        failed = sum(run.failures for run in runs) / sum(run.calls for run in runs)
        message = f"The likelihood could not be computed at {failed:.1%} of the points, and was taken as zero there."
        problems = graded(failed, 0.01, 0.2, message, "Use priors that avoid the extreme values.")
        if not all(run.finished for run in runs):
            problems.append(Problem("fail", "A run was stopped before it had converged.", "Raise nested.max_calls."))
        return problems
